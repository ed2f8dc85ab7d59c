/* Each reader's own stream, one frame at a time, so that the frame's sources stay in cache.
   Twin: _mix in mixing.py.

   Step j adds the gated sources bounds[j] to bounds[j + 1] - 1 and then, if normed[j], applies
   the LayerNorm norms[j]. Source s of frame f lies at sources[s] + f * strides[s].
   Frame f uses the set of gates numbered sets[f]. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef float vec __attribute__((vector_size(32), aligned(4), may_alias));

static inline float dot(const float *a, const float *b, int64_t n) {
    vec sum[4] = {{0}};
    int64_t i = 0;
    for (; i + 32 <= n; i += 32)
        for (int v = 0; v < 4; v++) sum[v] += ((const vec *)(a + i))[v] * ((const vec *)(b + i))[v];
    vec all = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    float total = ((all[0] + all[1]) + (all[2] + all[3])) + ((all[4] + all[5]) + (all[6] + all[7]));
    for (; i < n; i++) total += a[i] * b[i];
    return total;
}

static inline void add_scaled(float *restrict to, float scale, const float *restrict from, int64_t n) {
    for (int64_t i = 0; i < n; i++) to[i] += scale * from[i];
}

typedef struct {
    const float *const *sources;
    const int64_t *strides, *bounds;
    const uint8_t *normed;
    const float *norms, *start, *ones;
    int64_t steps, width;
    float eps;
} Plan;

/* One stream into x. Each step's standardised sum and its scale go to `kept` and `scales`. */
static inline void run(const Plan *p, const float *gates, int64_t f, float *restrict x,
                       float *restrict kept, int64_t kept_step, float *scales) {
    int64_t n = p->width;
    memcpy(x, p->start, n * sizeof *x);
    for (int64_t j = 0; j < p->steps; j++, kept += kept_step) {
        for (int64_t s = p->bounds[j]; s < p->bounds[j + 1]; s++)
            if (gates[s] != 0) add_scaled(x, gates[s], p->sources[s] + f * p->strides[s], n);
        if (!p->normed[j]) continue;
        const float *restrict gain = p->norms + 2 * j * n, *restrict shift = gain + n;
        float mean = dot(x, p->ones, n) / n;
        for (int64_t i = 0; i < n; i++) x[i] -= mean;
        float scale = scales[j] = 1 / sqrtf(dot(x, x, n) / n + p->eps);
        for (int64_t i = 0; i < n; i++) {
            kept[i] = x[i] * scale;
            x[i] = kept[i] * gain[i] + shift[i];
        }
    }
}

#define PLAN const float *const *sources, const int64_t *strides, const int64_t *bounds, \
             const uint8_t *normed, const float *norms, const float *start, const float *ones, \
             int64_t steps, int64_t width, float eps

void mix_forward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                 float *streams) {
    Plan p = {sources, strides, bounds, normed, norms, start, ones, steps, width, eps};
#pragma omp parallel
    {
        float *x = malloc((2 * width + steps) * sizeof *x);
#pragma omp for schedule(dynamic, 4)
        for (int64_t f = 0; f < frames; f++)
            for (int64_t r = 0; r < readers; r++) {
                const float *gate = gates + (sets[f] * readers + r) * bounds[steps];
                run(&p, gate, f, x, x + width, 0, x + 2 * width);
                memcpy(streams + (r * frames + f) * width, x, width * sizeof *x);
            }
        free(x);
    }
}

/* Adds to each source's gradient (null: not wanted) and writes the gates' gradient for each
   frame, so that their sum does not depend on the number of threads. */
void mix_backward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                  const float *d_streams, float *const *d_sources, float *d_gates) {
    Plan p = {sources, strides, bounds, normed, norms, start, ones, steps, width, eps};
    int64_t count = bounds[steps], n = width;
#pragma omp parallel
    {
        float *d = malloc(((steps + 1) * n + steps) * sizeof *d);
        float *kept = d + n, *scales = kept + steps * n;
#pragma omp for schedule(dynamic, 4)
        for (int64_t f = 0; f < frames; f++)
            for (int64_t r = 0; r < readers; r++) {
                const float *gate = gates + (sets[f] * readers + r) * count;
                run(&p, gate, f, d, kept, n, scales);
                memcpy(d, d_streams + (r * frames + f) * n, n * sizeof *d);
                for (int64_t j = steps - 1; j >= 0; j--) {
                    if (normed[j]) {
                        const float *restrict unit = kept + j * n, *restrict gain = norms + 2 * j * n;
                        for (int64_t i = 0; i < n; i++) d[i] *= gain[i];
                        float mean = dot(d, ones, n) / n, along = dot(d, unit, n) / n;
                        float scale = scales[j];
                        for (int64_t i = 0; i < n; i++) d[i] = scale * (d[i] - mean - along * unit[i]);
                    }
                    for (int64_t s = bounds[j]; s < bounds[j + 1]; s++) {
                        d_gates[(f * readers + r) * count + s] = dot(d, sources[s] + f * strides[s], n);
                        if (gate[s] != 0 && d_sources[s]) add_scaled(d_sources[s] + f * n, gate[s], d, n);
                    }
                }
            }
        free(d);
    }
}
