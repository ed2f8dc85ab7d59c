/* The streams of a finished circuit's readers, from lists of their live edges.
   Twin: _mix in compact.py.

   Reader r adds the sources members[bounds[r]] to members[bounds[r + 1] - 1], which are in order
   of sublayer; a negative one is cut. Each pass over a stream also gathers its sum and its sum of
   squares, so that a LayerNorm is one pass and not three. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX512F__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef struct { float sum, squares; } Moments;

static inline float total(vec v) {
    for (int half = LANES / 2; half; half /= 2)
        for (int i = 0; i < half; i++) v[i] += v[i + half];
    return v[0];
}

/* x = VALUE, in which AT(p) stands for the matching part of the array p. */
#define PASS(VALUE)                                                                   \
    vec sum[2] = {{0}}, squares[2] = {{0}};                                           \
    int64_t i = 0;                                                                    \
    for (; i + 2 * LANES <= n; i += 2 * LANES)                                        \
        for (int v = 0; v < 2; v++) {                                                 \
            vec y = ((vec *)(x + i))[v] = VALUE(WIDE);                                \
            sum[v] += y, squares[v] += y * y;                                         \
        }                                                                             \
    Moments m = {total(sum[0] + sum[1]), total(squares[0] + squares[1])};             \
    for (; i < n; i++) {                                                              \
        float y = x[i] = VALUE(ONE);                                                  \
        m.sum += y, m.squares += y * y;                                               \
    }                                                                                 \
    return m;
#define WIDE(p) (((const vec *)(p + i))[v])
#define ONE(p) (p[i])

static inline Moments add(float *x, const float *a, const float *b, int64_t n) {
#define SUM(AT) (AT(a) + AT(b))
    PASS(SUM)
}

static inline Moments normalise(float *x, Moments of, const float *gain, float eps, int64_t n) {
    const float *shift = gain + n;
    float mean = of.sum / n, variance = of.squares / n - mean * mean;
    float scale = 1 / sqrtf((variance > 0 ? variance : 0) + eps);
#define NORMED(AT) ((AT(x) - mean) * scale * AT(gain) + AT(shift))
    PASS(NORMED)
}

/* `empty[j]` is what a stream with no source holds before sublayer j. */
void mix_live(const float *const *sources, const int64_t *strides, const int64_t *sublayers,
              const int64_t *bounds, const int64_t *members, const float *norms,
              const float *empty, int64_t post_norm, int64_t stop, int64_t readers,
              int64_t frames, int64_t n, float eps, float *streams) {
#pragma omp parallel for schedule(static)
    for (int64_t f = 0; f < frames; f++)
        for (int64_t r = 0; r < readers; r++) {
            float *x = streams + (r * frames + f) * n;
            int64_t at = bounds[r], end = bounds[r + 1];
            while (at < end && members[at] < 0) at++;
            if (at == end) {
                memcpy(x, empty + stop * n, n * sizeof *x);
                continue;
            }
            int64_t j = sublayers[members[at]];
            const float *before = empty + (j > 0 ? j : 0) * n;
            Moments m = {0, 0};
            for (; j < stop; j++) {
                for (; at < end && (members[at] < 0 || sublayers[members[at]] == j); at++)
                    if (members[at] >= 0) {
                        m = add(x, before, sources[members[at]] + f * strides[members[at]], n);
                        before = x;
                    }
                if (post_norm && j >= 0) m = normalise(x, m, norms + 2 * j * n, eps, n);
            }
        }
}
