/* What a finished circuit's readers read, from lists of their live edges.
   Twins: in live_streams.py.

   Reader r adds terms[bounds[r]] to terms[bounds[r + 1] - 1], which are in order
   of sublayer. One pass applies a norm, adds the next sublayer's sources
   and gathers the moments for its norm. Several frames go together, to share the norms' loads
   and to hide the wait for their square roots. */
#include "vectors.h"

enum { MOST = 4 };

typedef struct { int64_t sublayer; const float *values; int64_t stride; } Term;

typedef struct {
    const Term *terms;
    const float *norms, *empty;
    int64_t post_norm, centred, stop, n;
    float eps;
} Plan;

/* x = norm(before) + the sources; with no `gain`, before + the sources. */
INLINE void pass(const Plan *p, const int F, float *x, const float *before, int64_t step,
                 const float *gain, Standard *moments, const float **open, const int64_t *strides,
                 int64_t used) {
    const int64_t n = p->n;
    vec sum[MOST] = {{0}}, squares[MOST] = {{0}};
    float scale[MOST], offset[MOST];
    EACH(f, F) scale[f] = moments[f].scale, offset[f] = -moments[f].mean * moments[f].scale;
    STRETCHES(n, LANES,
        vec y[MOST];
        EACH(f, F) y[f] = load(before + f * step + i, left);
        if (gain) {
            vec g = load(gain + i, left), b = load(gain + n + i, left);
            EACH(f, F) y[f] = (y[f] * scale[f] + offset[f]) * g + b;
        }
        for (int64_t s = 0; s < used; s++) EACH(f, F) {
            /* Sources are too many, and their rows too short, for the processor to foresee. */
            __builtin_prefetch(open[s] + (f + F) * strides[s] + i, 0, 2);
            y[f] += load(open[s] + f * strides[s] + i, left);
        }
        EACH(f, F) {
            store(x + f * n + i, y[f], left);
            sum[f] += y[f], squares[f] += y[f] * y[f];
        }
    )
    EACH(f, F) moments[f] = standard(sum[f], squares[f], n, p->centred, p->eps);
}

/* One reader's stream in F frames, from its terms `at` up to `end`. It begins at the sublayer
   of its first source, since before that it is the same for every frame. */
INLINE void stream(const Plan *p, const int F, int64_t at, int64_t end, int64_t frame, float *x) {
    const int64_t n = p->n;
    const float *open[end - at + 1], *gain = NULL;
    int64_t strides[end - at + 1], step = 0;
    int64_t j = at == end ? p->stop : p->terms[at].sublayer;
    j = p->post_norm && j < 0 ? 0 : p->post_norm ? j : p->stop;
    const float *before = p->empty + j * n;
    Standard moments[MOST] = {{0}};
    for (;; j++) {
        int64_t used = 0;
        for (; at < end && p->terms[at].sublayer <= j; at++, used++) {
            strides[used] = p->terms[at].stride;
            open[used] = p->terms[at].values + frame * strides[used];
        }
        if (!gain) pass(p, F, x, before, step, NULL, moments, open, strides, used);
        else if (!used) pass(p, F, x, x, n, gain, moments, open, strides, 0);
        else pass(p, F, x, x, n, gain, moments, open, strides, used);
        if (j == p->stop + !p->post_norm) return;
        gain = p->norms + 2 * j * n;
    }
}

/* `empty[j]` is what a stream with no source holds before sublayer j. */
void mix_live(const Term *terms, const int64_t *bounds, const float *norms,
              const float *empty, int64_t post_norm, int64_t centred, int64_t stop,
              int64_t readers, int64_t frames, int64_t n, float eps, float *streams) {
    const Plan p = {terms, norms, empty, post_norm, centred, stop, n, eps};
    const int64_t whole = frames / MOST;
#pragma omp parallel for schedule(static) collapse(2)
    for (int64_t job = 0; job < (frames + MOST - 1) / MOST; job++)
        for (int64_t r = 0; r < readers; r++) {
            float *x = streams + r * frames * n;
            if (job < whole) stream(&p, MOST, bounds[r], bounds[r + 1], job * MOST, x + job * MOST * n);
            else
                for (int64_t f = whole * MOST; f < frames; f++)
                    stream(&p, 1, bounds[r], bounds[r + 1], f, x + f * n);
        }
}
