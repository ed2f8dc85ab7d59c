/* Products that touch only some of a matrix's weights. Twins: DenseStack in stack.py, and
   Candidates.add_gradient in search/discogp/candidates.py.

   Frames are turned sideways, a tile at a time, so that each weight meets whole vectors of frames. */
#include "vectors.h"

/* `vectors` vectors of frames for each column, filled up with zeros. */
static void turn(const float *x, int64_t frames, int64_t columns, int vectors, vec *tile) {
    for (int v = 0; v < vectors; v++, x += LANES * columns, frames -= LANES)
        STRETCHES(columns, LANES,
            vec a[LANES];
            EACH(f, LANES) a[f] = load(x + f * columns + i, f < frames ? left : 0);
            transpose_vectors(a);
            EACH(c, LANES) if (c < left) tile[(i + c) * vectors + v] = a[c];
        )
}

/* One row's weights times their columns. Narrow tiles keep more sums, so that none waits. */
INLINE void row_sum(const int V, const vec *tile, int32_t at, int32_t end, const int32_t *index,
                    const float *value, float bias, vec *sum) {
    vec other[4] = {{0}};
    EACH(v, V) sum[v] = (vec){0} + bias;
    for (; V <= 2 && at + 1 < end; at += 2) EACH(v, V) {
        sum[v] += value[at] * tile[(int64_t)index[at] * V + v];
        other[v] += value[at + 1] * tile[(int64_t)index[at + 1] * V + v];
    }
    for (; at < end; at++) EACH(v, V) sum[v] += value[at] * tile[(int64_t)index[at] * V + v];
    if (V <= 2) EACH(v, V) sum[v] += other[v];
}

/* All rows on one tile, turned back into frames LANES rows at a time. */
INLINE void multiply(const int V, const vec *tile, const int32_t *starts, const int32_t *index,
                     const float *value, const float *bias, int64_t rows, int64_t frames, float *y) {
    for (int64_t first = 0; first < rows; first += LANES) {
        const int height = rows - first < LANES ? rows - first : LANES;
        vec band[4][LANES];
        for (int r = 0; r < height; r++) {
            vec sum[4];
            row_sum(V, tile, starts[first + r], starts[first + r + 1], index, value,
                    bias ? bias[first + r] : 0, sum);
            EACH(v, V) band[v][r] = sum[v];
        }
        for (int v = 0; v < V; v++) {
            vec a[LANES];
            EACH(r, LANES) a[r] = band[v][r];
            transpose_vectors(a);
            EACH(f, LANES) if (v * LANES + f < frames) store(y + (v * LANES + f) * rows + first, a[f], height);
        }
    }
}

/* y = x M' + bias. Each of `groups` inputs has its own `rows` rows of M. */
void sparse_product(const float *inputs, int64_t groups, int64_t frames, int64_t rows,
                    int64_t columns, const int32_t *starts, const int32_t *index,
                    const float *value, const float *biases, float *outputs) {
    const int64_t vectors = (frames + LANES - 1) / LANES;
    /* Smaller tiles, if large ones would overflow the cache or leave a thread idle. */
    const int small = columns * LANES > 32768 || groups * ((vectors + 3) / 4) < omp_get_max_threads();
    const int64_t each = small ? 2 : 4, tiles = (vectors + each - 1) / each;
#pragma omp parallel
    {
        vec *tile = (vec *)scratch(columns * each * LANES);
#pragma omp for schedule(guided)
        for (int64_t job = 0; job < groups * tiles; job++) {
            const int64_t group = job / tiles, first = job % tiles * each, f = first * LANES;
            const int V = vectors - first < each ? vectors - first : each;
            if (!tile) continue;
            turn(inputs + (group * frames + f) * columns, frames - f, columns, V, tile);
#define MULTIPLY(V) multiply(V, tile, starts + group * rows, index, value, \
                             biases ? biases + group * rows : NULL, rows, frames - f, \
                             outputs + (group * frames + f) * rows)
            V == 4 ? MULTIPLY(4) : V == 3 ? MULTIPLY(3) : V == 2 ? MULTIPLY(2) : MULTIPLY(1);
        }
        free(tile);
    }
}

/* GELU, with Abramowitz and Stegun's formula 7.1.26 for the error function. */
void gelu_in_place(float *restrict x, int64_t n) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++) {
        float size = fabsf(x[i]), t = 1 / (1 + 0.23164189f * size);
        float tail = t * (0.127414796f + t * (-0.142248368f + t * (0.710706871f
                     + t * (-0.726576014f + t * 0.530702715f))));
        x[i] = 0.5f * (x[i] + size) - size * tail * exp_negative(0.5f * size * size);
    }
}

/* An MLP's first layer and its GELU on one tile, sixteen rows at a time while they are in cache. */
INLINE void hidden_units(const int V, const vec *tile, const int32_t *starts, const int32_t *index,
                         const float *value, const float *bias, int64_t rows, vec *hidden) {
    for (int64_t r = 0; r < rows; r++) {
        vec sum[4];
        row_sum(V, tile, starts[r], starts[r + 1], index, value, bias[r], sum);
        EACH(v, V) hidden[r * V + v] = sum[v];
        if (r % 16 == 15 || r == rows - 1) gelu_in_place((float *)(hidden + r / 16 * 16 * V), (r % 16 + 1) * V * LANES);
    }
}

/* A whole MLP, whose hidden units stay sideways. Twin: through in stack.py. */
void sparse_mlp(const float *x, int64_t frames, int64_t width, int64_t units, const int32_t *up_starts,
                const int32_t *up_index, const float *up_value, const float *up_bias,
                const int32_t *starts, const int32_t *index, const float *value, const float *bias,
                float *y) {
    const int64_t vectors = (frames + LANES - 1) / LANES;
    const int64_t each = (vectors + 3) / 4 < omp_get_max_threads() ? 2 : 4;
#pragma omp parallel
    {
        vec *tile = (vec *)scratch((width + units) * each * LANES), *hidden = tile + width * each;
#pragma omp for schedule(guided)
        for (int64_t first = 0; first < vectors; first += each) {
            const int64_t f = first * LANES;
            const int V = vectors - first < each ? vectors - first : each;
            if (!tile) continue;
            turn(x + f * width, frames - f, width, V, tile);
#define BOTH(V) (hidden_units(V, tile, up_starts, up_index, up_value, up_bias, units, hidden), \
                 multiply(V, hidden, starts, index, value, bias, width, frames - f, y + f * width))
            V == 4 ? BOTH(4) : V == 3 ? BOTH(3) : V == 2 ? BOTH(2) : BOTH(1);
        }
        free(tile);
    }
}

/* Adds dy' x to `gradient`, but only at each row's `count` candidates, whose columns are in order. */
void sampled_product(const float *dy, const float *x, int64_t frames, int64_t rows, int64_t columns,
                     const int32_t *places, int64_t count, float *gradient) {
    enum { V = 6 };
    /* A row's candidates go in parts, whose columns together fit the cache. */
    const int64_t parts = (columns + 1023) / 1024;
    const int64_t part = (count + parts * LANES - 1) / (parts * LANES) * LANES;
    vec *inputs = (vec *)scratch((columns + rows) * V * LANES);
    for (int64_t f = 0; f < frames && inputs; f += V * LANES)
#pragma omp parallel
    {
        vec *outputs = inputs + columns * V;
#pragma omp sections
        {
#pragma omp section
            turn(x + f * columns, frames - f, columns, V, inputs);
#pragma omp section
            turn(dy + f * rows, frames - f, rows, V, outputs);
        }
        for (int64_t first = 0; first < count; first += part)
#pragma omp for schedule(static) nowait
            for (int64_t r = 0; r < rows; r++) {
                const int64_t at = r * count + first, n = count - first < part ? count - first : part;
                vec own[V];
                EACH(v, V) own[v] = outputs[r * V + v];
                STRETCHES(n, LANES,
                    vec sums[LANES];
                    EACH(c, LANES) {
                        const vec *column = inputs + (c < left ? places[at + i + c] : 0) * V;
                        sums[c] = own[0] * column[0];
                        EACH(v, V - 1) sums[c] += own[v + 1] * column[v + 1];
                    }
                    /* Each halving leaves the same sums in half as many vectors. */
                    EACH(stage, __builtin_ctz(LANES)) EACH(c, LANES >> (stage + 1)) {
                        vec other = sums[c + (LANES >> (stage + 1))];
                        sums[c] = SHUFFLE(sums[c], other, LOW) + SHUFFLE(sums[c], other, HIGH);
                    }
                    store(gradient + at + i, load(gradient + at + i, left) + sums[0], left);
                )
            }
    }
    free(inputs);
}
