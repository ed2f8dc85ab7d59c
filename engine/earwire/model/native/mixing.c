/* Each reader's own stream, one frame at a time, so that the frame's sources stay in cache.
   Twin: _mix in mixing.py.

   Step j adds the gated sources bounds[j] to bounds[j + 1] - 1 and then, if `normed`, applies
   norms[j + 1]; norms[0] is the identity. Source s of frame f lies at sources[s] + f * strides[s],
   and frame f uses the set of gates numbered sets[f]. If `rounded`, the sources, the streams and
   the streams' gradients are in bfloat16.

   Some sources are `shared`: every reader has them, at a gate of 1. The stream of those alone, the
   base, is computed once, and a reader leaves it only at the step of its first source of its own.
   Readers that leave at about the same step go together, so that one load serves them all. */
#include "vectors.h"

enum { MOST = LANES == 16 ? 6 : 3, AHEAD = 2 };

typedef struct {
    const char *const *sources;
    const int64_t *strides, *bounds;
    const float *shared, *norms, *start;
    int64_t steps, width, normed, centred;
    float eps;
    int64_t rounded;
} Plan;

#define PLAN const char *const *sources, const int64_t *strides, const int64_t *bounds, \
             const float *shared, const float *norms, const float *start, int64_t steps, \
             int64_t width, int64_t normed, int64_t centred, float eps, int64_t rounded
#define PLANNED {sources, strides, bounds, shared, norms, start, steps, width, normed, centred, eps, rounded}

/* What one thread knows of the frame that it is at. */
typedef struct {
    int64_t number, frames, readers;
    /* Of its set of gates: whether any reader has each source, each reader's first step of its
       own, and the readers in the order of those. */
    const float *gates;
    int *is_read, *first, *order;
    /* Each source's values, and the base's sums and their moments at each step. */
    const float **rows;
    float *base;
    Standard (*base_standards)[MOST];
} Frame;

#define FRAME(name)                                                                   \
    int is_read[count + 1], first[readers], order[readers];                           \
    const float *rows[count + 1];                                                     \
    Standard base_standards[steps + 1][MOST];                                         \
    Frame name = {0, frames, readers, 0, is_read, first, order, rows, memory, base_standards}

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

/* Asks for memory that will soon be read. */
INLINE void prefetch(const void *from, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += 64) __builtin_prefetch((const char *)from + i, 0, 2);
}

/* R readers from step `first` on, where they hold `before`. Of the shared sources they add only
   those from `shared_from` on. Each step's sums, before its norm, go to `sums` (`apart` 0: all to
   one place), and their moments to `standards`. One pass applies a norm, adds the next sources and
   gathers moments. */
INLINE void run(const Plan *p, const int R, const float *const *gates, const float *const *rows,
                int64_t first, const float *before, int64_t shared_from, float *sums, int64_t apart,
                Standard (*standards)[MOST]) {
    const int64_t n = p->width, count = p->bounds[p->steps];
    const float *open[count + 1];
    float gate[count + 1][MOST];
    EACH(r, R) standards[first][r] = (Standard){0, 1};
    sums += first * apart;
    for (int64_t j = first; j < p->steps; before = sums, sums += apart, j++) {
        int64_t used = 0, step = j > first ? n : 0;
        for (int64_t s = p->bounds[j]; s < p->bounds[j + 1]; s++) {
            int any = 0;
            EACH(r, R) any |= (gate[used][r] = gates[r][s]) != 0;
            open[used] = rows[s];
            used += any && !(p->shared[s] && s < shared_from);
        }
        const float *gain = p->norms + (j > first ? 2 * j * n : 0), *shift = gain + n;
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

/* The same for these `readers`, from where the first of them leaves the base. Gives that step. */
INLINE int64_t leave_base(const Plan *p, const int R, const Frame *frame, const int *readers,
                          const float **gates, float *sums, int64_t apart, Standard (*standards)[MOST]) {
    const int64_t first = frame->first[readers[0]];
    EACH(r, R) gates[r] = frame->gates + readers[r] * p->bounds[p->steps];
    run(p, R, gates, frame->rows, first, frame->base + first * p->width, p->bounds[first + 1], sums,
        apart, standards);
    return first;
}

/* Writes these readers' streams in one frame, after the last norm. */
INLINE void forward(const Plan *p, const int R, const Frame *frame, const int *readers, float *sums,
                    void *streams) {
    const int64_t n = p->width;
    const float *gain = p->norms + 2 * p->steps * n, *gates[MOST];
    Standard standards[p->steps + 1][MOST];
    leave_base(p, R, frame, readers, gates, sums, 0, standards);
    EACH(r, R) {
        Standard s = standards[p->steps][r];
        STRETCHES(n, LANES,
            vec unit = (load(sums + r * n + i, left) - s.mean) * s.scale;
            store(sums + r * n + i, unit * load(gain + i, left) + load(gain + n + i, left), left);
        )
        write_row(p, streams, (readers[r] * frame->frames + frame->number) * n, sums + r * n);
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

/* Computes these readers' sums in one frame again, and walks their gradients `d` back through the
   steps: `into_base` too, or only as far as they left it. */
INLINE void backward(const Plan *p, const int R, const Frame *frame, const int *readers, float *d,
                     const void *d_streams, float *const *d_rows, float *d_gates, int64_t lazy,
                     int into_base) {
    const int64_t n = p->width, count = p->bounds[p->steps], size = p->rounded ? 2 : 4;
    const float *gates[MOST];
    float *sums = d + MOST * n;
    Standard standards[p->steps + 1][MOST];
    int64_t places[MOST];
    EACH(r, R) places[r] = (readers[r] * frame->frames + frame->number) * n;
    EACH(r, R) prefetch((const char *)d_streams + places[r] * size, n * size);
    const int64_t first = leave_base(p, R, frame, readers, gates, sums, R * n, standards);
    EACH(r, R) read_row(p, d + r * n, d_streams, places[r]);
    for (int64_t j = p->steps - 1; j >= (into_base ? 0 : first); j--) {
        const float *gain = p->norms + 2 * (j + 1) * n;
        const int shiftless = j < p->steps - 1 && is_zero(gain + n, n); /* see _after in mixing.py */
        for (int r = 0; r < R && p->normed; r++) {
            const float *x = j < first ? frame->base + j * n : sums + (j * R + r) * n;
            const Standard moments = j < first ? frame->base_standards[j + 1][0] : standards[j + 1][r];
            unnormalise(p, d + r * n, x, gain, shiftless && is_zero(x, n) ? (Standard){0, 1} : moments);
        }
        for (int64_t s = p->bounds[j]; s < p->bounds[j + 1]; s++) {
            const float *source = frame->rows[s];
            float gate[MOST];
            int any = 0;
            vec dot[MOST] = {{0}};
            EACH(r, R) any |= (gate[r] = gates[r][s]) != 0;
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
            } else if ((any || !lazy) && !p->shared[s])
                STRETCHES(n, LANES,
                    vec x = load(source + i, left);
                    EACH(r, R) dot[r] += load(d + r * n + i, left) * x;
                )
            else continue;
            EACH(r, R) d_gates[readers[r] * count + s] = total(dot[r]);
        }
    }
}

/* Finds what the frame needs to know of a set of `gates`. */
static void take_gates(const Plan *p, Frame *frame, const float *gates) {
    const int64_t count = p->bounds[p->steps];
    frame->gates = gates;
    memset(frame->is_read, 0, count * sizeof *frame->is_read);
    for (int r = 0; r < frame->readers; r++, gates += count) {
        int64_t own = count, first = 0;
        for (int64_t s = count - 1; s >= 0; s--)
            if (gates[s] != 0) frame->is_read[s] = 1, own = p->shared[s] ? own : s;
        while (first < p->steps - 1 && p->bounds[first + 1] <= own) first++;
        frame->first[r] = first;
        int place = r;
        for (; place && frame->first[frame->order[place - 1]] > first; place--)
            frame->order[place] = frame->order[place - 1];
        frame->order[place] = r;
    }
}

/* Goes to frame f: finds the values of the sources that are read, or of `all`, and runs the base.
   Far apart, sources evict each other from the cache, so if there is `room`, they are first copied
   side by side, a little out of step. */
static void take_frame(const Plan *p, Frame *frame, int64_t f, const float *gates, float *room, int all) {
    const int64_t count = p->bounds[p->steps], size = p->rounded ? 2 : 4;
    int64_t wanted[count + 1], total = 0;
    frame->number = f;
    if (!gates || gates != frame->gates) take_gates(p, frame, gates); /* null: there is no source */
    for (int64_t s = 0; s < count; s++)
        if (all || frame->is_read[s]) wanted[total++] = s;
    for (int64_t i = 0; i < total; i++) {
        const int64_t s = wanted[i], next = wanted[i + AHEAD < total ? i + AHEAD : i];
        prefetch(p->sources[next] + f * p->strides[next] * size, p->width * size);
        frame->rows[s] = room ? read_row(p, room + i * (p->width + LANES), p->sources[s], f * p->strides[s])
                              : (const float *)p->sources[s] + f * p->strides[s];
    }
    run(p, 1, &p->shared, frame->rows, 0, p->start, 0, frame->base, p->width, frame->base_standards);
}

/* Calls `work` for the R readers from order[r] on, with R a constant. */
#define READERS(work)                                                 \
    for (int64_t r = 0; r < readers;) {                               \
        if (readers - r >= MOST) { enum { R = MOST }; work; r += R; } \
        else if (readers - r >= 3) { enum { R = 3 }; work; r += R; }  \
        else { enum { R = 1 }; work; r += R; }                        \
    }

/* Writes `streams`, as reader x frame x width. */
void mix_forward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                 void *streams) {
    const Plan p = PLANNED;
    const int64_t count = bounds[steps], base = steps * width, sums = MOST * width;
    const int64_t copied = readers > MOST || rounded ? count * (width + LANES) : 0;
#pragma omp parallel
    {
        float *memory = scratch(base + sums + copied);
        FRAME(frame);
#pragma omp for schedule(dynamic, 4)
        for (int64_t f = 0; f < frames; f++) {
            if (!memory) continue;
            float *room = copied ? memory + base + sums : 0;
            take_frame(&p, &frame, f, gates + sets[f] * readers * count, room, 0);
            READERS(forward(&p, R, &frame, order + r, memory + base, streams))
        }
        free(memory);
    }
}

/* Adds to each source's gradient (null: not wanted) and writes the gates' gradient for each
   frame, so that their sum does not depend on the number of threads. Those of shared sources may be
   given a gradient of 0 and, if `lazy`, so may gates that are 0. */
void mix_backward(PLAN, const float *gates, const int64_t *sets, int64_t readers, int64_t frames,
                  const void *d_streams, float *const *d_sources, float *d_gates, int64_t lazy) {
    const Plan p = PLANNED;
    const int64_t count = bounds[steps], base = steps * width, sums = (steps + 1) * MOST * width;
    const int64_t copied = readers > MOST || rounded ? count * (width + LANES) : 0;
    int into_base = !lazy;
    for (int64_t s = 0; s < count; s++) into_base |= shared[s] && d_sources[s];
#pragma omp parallel
    {
        float *memory = scratch(base + sums + 2 * copied), *d_rows[count + 1];
        FRAME(frame);
#pragma omp for schedule(dynamic, 4)
        for (int64_t f = 0; f < frames; f++) {
            if (!memory) continue;
            float *room = copied ? memory + base + sums : 0, *own = d_gates + f * readers * count;
            take_frame(&p, &frame, f, gates + sets[f] * readers * count, room, !lazy);
            memset(own, 0, readers * count * sizeof *own);
            /* Many readers add to a gradient, so that it too is first gathered side by side. */
            float *d_room = readers > MOST ? room + copied : 0;
            int64_t learning[count + 1], total = 0;
            for (int64_t s = 0; s < count; s++) {
                d_rows[s] = is_read[s] && d_sources[s] ? d_sources[s] + f * width : 0;
                if (!d_room || !d_rows[s]) continue;
                d_rows[s] = memset(d_room + total * (width + LANES), 0, width * sizeof *room);
                learning[total++] = s;
            }
            READERS(backward(&p, R, &frame, order + r, memory + base, d_streams, d_rows, own, lazy, into_base))
            for (int64_t k = 0; k < total; k++) {
                const int64_t s = learning[k], next = learning[k + AHEAD < total ? k + AHEAD : k];
                prefetch(d_sources[next] + f * width, width * sizeof *room);
                for (int64_t i = 0; i < width; i++) d_sources[s][f * width + i] += d_rows[s][i];
            }
        }
        free(memory);
    }
}
