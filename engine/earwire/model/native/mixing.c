/* Each reader's own stream, one frame at a time, so that the frame's sources stay in cache.
   Twin: _mix in mixing.py.

   Step j adds the gated sources bounds[j] to bounds[j + 1] - 1 and then, if `normed`, applies
   norms[j + 1]; norms[0] is the identity. Source s of frame f lies at sources[s] + f * strides[s],
   and frame f uses the set of gates numbered sets[f]. Several readers go together, so that one
   load of a source serves them all. If `rounded`, the sources, the streams and the streams'
   gradients are in bfloat16. */
#include "vectors.h"

enum { MOST = LANES == 16 ? 6 : 3 };

typedef struct {
    const char *const *sources;
    const int64_t *strides, *bounds;
    const float *norms, *start;
    int64_t steps, width, normed, centred;
    float eps;
    int64_t rounded;
} Plan;

#define PLAN const char *const *sources, const int64_t *strides, const int64_t *bounds, \
             const float *norms, const float *start, int64_t steps, int64_t width, \
             int64_t normed, int64_t centred, float eps, int64_t rounded

/* A row of `width` values, from place `at` of an array in the plan's precision. */
INLINE float *read_row(const Plan *p, float *restrict to, const void *from, int64_t at) {
    if (!p->rounded) return memcpy(to, (const float *)from + at, p->width * sizeof *to);
    const uint16_t *halves = (const uint16_t *)from + at;
    for (int64_t i = 0; i < p->width; i++) to[i] = (word){.i = (int32_t)((uint32_t)halves[i] << 16)}.f;
    return to;
}

/* It rounds to the nearest, and a tie to an even number. */
INLINE void write_row(const Plan *p, void *to, int64_t at, const float *restrict from) {
    if (!p->rounded) {
        memcpy((float *)to + at, from, p->width * sizeof *from);
        return;
    }
    uint16_t *halves = (uint16_t *)to + at;
    for (int64_t i = 0; i < p->width; i++) {
        const uint32_t bits = (word){.f = from[i]}.i;
        halves[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
}

/* Each step's sums, before its norm, go to `sums` (`apart` 0: all to one place), and their
   moments to `standards`. One pass applies a norm, adds the next sources and gathers moments. */
INLINE void run(const Plan *p, const int R, const float *gates, const float *const *rows, float *sums,
                int64_t apart, Standard (*standards)[MOST]) {
    const int64_t n = p->width, count = p->bounds[p->steps];
    const float *open[count + 1], *before = p->start;
    float gate[count + 1][MOST];
    EACH(r, R) standards[0][r] = (Standard){0, 1};
    for (int64_t j = 0; j < p->steps; before = sums, sums += apart, j++) {
        int64_t used = 0, step = j ? n : 0;
        for (int64_t s = p->bounds[j]; s < p->bounds[j + 1]; s++) {
            int any = 0;
            EACH(r, R) any |= (gate[used][r] = gates[r * count + s]) != 0;
            open[used] = rows[s];
            used += any;
        }
        const float *gain = p->norms + 2 * j * n, *shift = gain + n;
        const Standard *was = standards[j];
        vec sum[MOST] = {{0}}, squares[MOST] = {{0}};
        STRETCHES(n, 2 * LANES,
            vec x[MOST][2];
            EACH(v, 2) {
                const int64_t at = i + v * LANES, rest = left - v * LANES;
                vec g = load(gain + at, rest), b = load(shift + at, rest);
                EACH(r, R)
                    x[r][v] = (load(before + r * step + at, rest) - was[r].mean) * was[r].scale * g + b;
            }
            for (int64_t s = 0; s < used; s++) EACH(v, 2) {
                vec source = load(open[s] + i + v * LANES, left - v * LANES);
                EACH(r, R) x[r][v] += gate[s][r] * source;
            }
            EACH(r, R) EACH(v, 2) {
                store(sums + r * n + i + v * LANES, x[r][v], left - v * LANES);
                sum[r] += x[r][v], squares[r] += x[r][v] * x[r][v];
            }
        )
        EACH(r, R) standards[j + 1][r] =
            p->normed ? standard(sum[r], squares[r], n, p->centred, p->eps) : (Standard){0, 1};
    }
}

/* R readers' streams in one frame, after the last norm. They lie `apart` in `streams`, from
   place `at`. */
INLINE void forward(const Plan *p, const int R, const float *gates, const float *const *rows,
                    float *sums, void *streams, int64_t at, int64_t apart) {
    const int64_t n = p->width;
    const float *gain = p->norms + 2 * p->steps * n;
    Standard standards[p->steps + 1][MOST];
    run(p, R, gates, rows, sums, 0, standards);
    EACH(r, R) {
        Standard s = standards[p->steps][r];
        STRETCHES(n, LANES,
            vec unit = (load(sums + r * n + i, left) - s.mean) * s.scale;
            store(sums + r * n + i, unit * load(gain + i, left) + load(gain + n + i, left), left);
        )
        write_row(p, streams, at + r * apart, sums + r * n);
    }
}

/* Turns `d`, the gradient of a norm's output, into that of its input `x`. */
INLINE void unnormalise(const Plan *p, float *d, const float *x, const float *gain, Standard s) {
    const int64_t n = p->width;
    vec sum[2] = {{0}}, product[2] = {{0}};
    STRETCHES(n, 2 * LANES, EACH(v, 2) {
        const int64_t at = i + v * LANES, rest = left - v * LANES;
        vec scaled = load(d + at, rest) * load(gain + at, rest);
        store(d + at, scaled, rest);
        sum[v] += scaled, product[v] += scaled * (load(x + at, rest) - s.mean);
    })
    float mean = p->centred ? total(sum[0] + sum[1]) / n : 0;
    float along = total(product[0] + product[1]) / n * s.scale * s.scale;
    STRETCHES(n, LANES,
        store(d + i, s.scale * (load(d + i, left) - mean - along * (load(x + i, left) - s.mean)), left);
    )
}

INLINE int is_zero(const float *x, int64_t n) {
    while (n && x[n - 1] == 0) n--;
    return !n;
}

/* Computes R readers' sums in one frame again, and walks their gradients `d` back through the steps. */
INLINE void backward(const Plan *p, const int R, const float *gates, const float *const *rows,
                     float *d, const void *d_streams, int64_t at, int64_t apart,
                     float *const *d_rows, float *d_gates, int64_t lazy) {
    const int64_t n = p->width, count = p->bounds[p->steps];
    float *sums = d + MOST * n;
    Standard standards[p->steps + 1][MOST];
    run(p, R, gates, rows, sums, R * n, standards);
    EACH(r, R) read_row(p, d + r * n, d_streams, at + r * apart);
    for (int64_t j = p->steps - 1; j >= 0; j--) {
        const float *gain = p->norms + 2 * (j + 1) * n;
        const int shiftless = j < p->steps - 1 && is_zero(gain + n, n); /* see _after in mixing.py */
        for (int r = 0; r < R && p->normed; r++) {
            const float *x = sums + (j * R + r) * n;
            unnormalise(p, d + r * n, x, gain,
                        shiftless && is_zero(x, n) ? (Standard){0, 1} : standards[j + 1][r]);
        }
        for (int64_t s = p->bounds[j]; s < p->bounds[j + 1]; s++) {
            const float *source = rows[s];
            float gate[MOST];
            int any = 0;
            vec dot[MOST] = {{0}};
            EACH(r, R) any |= (gate[r] = gates[r * count + s]) != 0;
            if (any && d_rows[s]) {
                float *to = d_rows[s];
                STRETCHES(n, LANES,
                    vec x = load(source + i, left), sum = load(to + i, left);
                    EACH(r, R) {
                        vec own = load(d + r * n + i, left);
                        dot[r] += own * x, sum += gate[r] * own;
                    }
                    store(to + i, sum, left);
                )
            } else if (any || !lazy)
                STRETCHES(n, LANES,
                    vec x = load(source + i, left);
                    EACH(r, R) dot[r] += load(d + r * n + i, left) * x;
                )
            EACH(r, R) d_gates[r * count + s] = total(dot[r]);
        }
    }
}

/* Whether any of the readers has an open gate for source s. */
static int is_read(const float *gates, int64_t readers, int64_t count, int64_t s) {
    while (readers && gates[(readers - 1) * count + s] == 0) readers--;
    return readers > 0;
}

/* Where source s has its values for frame f. Far apart, sources evict each other from the cache,
   so if there is `room`, they are first copied side by side, a little out of step. */
INLINE const float *gathered(const Plan *p, int64_t s, int64_t f, float *room) {
    if (!room) return (const float *)p->sources[s] + f * p->strides[s];
    return read_row(p, room + s * (p->width + LANES), p->sources[s], f * p->strides[s]);
}

/* Calls `work` for readers r to r + R - 1, with R a constant. */
#define READERS(work)                                                    \
    for (int64_t r = 0; r < readers && memory;) {                        \
        const float *own = gates + (sets[f] * readers + r) * bounds[steps]; \
        if (readers - r >= MOST) { enum { R = MOST }; work; r += R; }    \
        else if (readers - r >= 3) { enum { R = 3 }; work; r += R; }     \
        else { enum { R = 1 }; work; r += R; }                           \
    }

/* Writes `streams`, as reader x frame x width. */
void mix_forward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                 void *streams) {
    const Plan p = {sources, strides, bounds, norms, start, steps, width, normed, centred, eps, rounded};
    const int64_t count = bounds[steps];
    const int64_t copied = readers > MOST || rounded ? count * (width + LANES) : 0;
#pragma omp parallel
    {
        float *memory = scratch(MOST * width + copied);
        float *room = memory && copied ? memory + MOST * width : 0;
        const float *rows[count + 1];
#pragma omp for schedule(dynamic, 2)
        for (int64_t f = 0; f < frames; f++) {
            const float *set = gates + sets[f] * readers * count;
            for (int64_t s = 0; s < count; s++)
                rows[s] = is_read(set, readers, count, s) ? gathered(&p, s, f, room) : 0;
            READERS(forward(&p, R, own, rows, memory, streams, (r * frames + f) * width,
                            frames * width))
        }
        free(memory);
    }
}

/* Adds to each source's gradient (null: not wanted) and writes the gates' gradient for each
   frame, so that their sum does not depend on the number of threads. If `lazy`, gates that are 0 may
   be given a gradient of 0. */
void mix_backward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                  const void *d_streams, float *const *d_sources, float *d_gates, int64_t lazy) {
    const Plan p = {sources, strides, bounds, norms, start, steps, width, normed, centred, eps, rounded};
    const int64_t count = bounds[steps], sums = (steps + 1) * MOST * width;
    const int64_t copied = readers > MOST || rounded ? count * (width + LANES) : 0;
#pragma omp parallel
    {
        float *memory = scratch(sums + 2 * copied), *d_rows[count + 1];
        float *room = memory && copied ? memory + sums : 0;
        /* Many readers add to a gradient, so that it too is first gathered side by side. */
        float *d_room = room && readers > MOST ? room + copied : 0;
        const float *rows[count + 1];
#pragma omp for schedule(dynamic, 2)
        for (int64_t f = 0; f < frames; f++) {
            const float *set = gates + sets[f] * readers * count;
            for (int64_t s = 0; s < count; s++) {
                const int wanted = is_read(set, readers, count, s);
                rows[s] = wanted || !lazy ? gathered(&p, s, f, room) : 0;
                d_rows[s] = wanted && d_sources[s] ? d_sources[s] + f * width : 0;
                if (d_room && d_rows[s])
                    d_rows[s] = memset(d_room + s * (width + LANES), 0, width * sizeof *room);
            }
            READERS(backward(&p, R, own, rows, memory, d_streams, (r * frames + f) * width,
                             frames * width, d_rows, d_gates + (f * readers + r) * count, lazy))
            for (int64_t s = 0; d_room && s < count; s++)
                for (int64_t i = 0; d_rows[s] && i < width; i++) d_sources[s][f * width + i] += d_rows[s][i];
        }
        free(memory);
    }
}
