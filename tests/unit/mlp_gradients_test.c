/* The backward pass against finite differences of an independent forward pass in double. */
#include "examples/mlp/layers.h"
#include "examples/mlp/random.h"
#include "examples/mlp/step.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { SAMPLES = 11, WIDEST = 800 };

static double sample_loss(const model_t *model, const double *weights, size_t sample)
{
    double in[WIDEST] = {0}, out[WIDEST] = {0};
    size_t width = model->tensors[0].cols;
    for (size_t j = 0; j < width; j++)
        in[j] = model->inputs[sample * width + j];
    for (int l = 0; l < model->layer_count; l++) {
        const tensor_t *weight = model->layers[l].weight, *bias = model->layers[l].bias;
        width = weight->rows;
        for (size_t i = 0; i < width; i++) {
            out[i] = weights[bias->place.first + i];
            for (size_t j = 0; j < weight->cols; j++)
                out[i] += weights[weight->place.first + i * weight->cols + j] * in[j];
        }
        for (size_t i = 0; i < width; i++)
            in[i] = fmax(out[i], 0);
    }
    if (width == 1)
        return pow(out[0] - model->targets[sample], 2);
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += exp(out[i]);
    return log(sum) - out[(size_t)model->targets[sample]];
}

static double mean_loss(const model_t *model, const double *weights)
{
    double sum = 0;
    for (size_t s = 0; s < SAMPLES; s++)
        sum += sample_loss(model, weights, s);
    return sum / SAMPLES;
}

static double slope(const model_t *model, double *weights, size_t index)
{
    const double nudge = 1e-7, middle = weights[index];
    weights[index] = middle + nudge;
    double above = mean_loss(model, weights);
    weights[index] = middle - nudge;
    double below = mean_loss(model, weights);
    weights[index] = middle;
    return (above - below) / (2 * nudge);
}

/* Checks about `probes` elements of each tensor, and returns the number of buckets. */
static int check(options_t options, size_t features, size_t outputs, size_t probes)
{
    world_t world;
    model_t model;
    buckets_t buckets;
    options.batch_size = SAMPLES;
    assert_true(world_join(&world));
    assert_true(model_create(&model, &world, &options, (shape_t){features, outputs, SAMPLES}));
    for (size_t i = 0; i < SAMPLES * features; i++)
        model.inputs[i] = 2 * random_uniform(1, i);
    for (size_t s = 0; s < SAMPLES; s++)
        model.targets[s] = outputs == 1 ? random_uniform(2, s) : (float)(s % outputs);

    assert_true(step_forward(&model, SAMPLES));
    double loss = (outputs == 1 ? squared_error : cross_entropy)(step_output_grad(&model, SAMPLES),
                                                                 step_output(&model, SAMPLES),
                                                                 model.targets, 1.0 / SAMPLES);
    assert_true(step_backward(&model, SAMPLES, &buckets));

    double *weights = test_malloc(model.param_count * sizeof *weights);
    for (size_t i = 0; i < model.param_count; i++)
        weights[i] = model.params.weights[i];
    assert_true(fabs(loss - mean_loss(&model, weights)) < 1e-6);
    for (int t = 0; t < model.tensor_count; t++) {
        span_t place = model.tensors[t].place;
        double largest = 0;
        for (size_t i = 0; i < place.count; i += place.count / probes + 1) {
            double expected = slope(&model, weights, place.first + i);
            double actual = model.params.grads[place.first + i];
            if (!(fabs(actual - expected) < 1e-7 + 1e-5 * fabs(expected)))
                fail_msg("%s[%zu] is %g, not %g", model.tensors[t].name, i, actual, expected);
            largest = fmax(largest, fabs(expected));
        }
        assert_true(largest > 1e-4); /* a dead network would prove nothing */
    }

    size_t end = model.param_count;
    for (int b = 0; b < buckets.count; end = buckets.parts[b++].first)
        assert_int_equal(buckets.parts[b].first + buckets.parts[b].count, end);
    assert_int_equal(end, 0);

    test_free(weights);
    model_destroy(&model);
    assert_true(world_leave(&world));
    return buckets.count;
}

static void regression(void **state)
{
    (void)state;
    check((options_t){.hidden = {9}, .hidden_count = 1}, 5, 1, SIZE_MAX);
}

static void classification(void **state)
{
    (void)state;
    check((options_t){.hidden = {17, 8, 13}, .hidden_count = 3}, 7, 4, SIZE_MAX);
}

static void several_buckets(void **state)
{
    (void)state;
    assert_int_equal(check((options_t){.hidden = {301, 150}, .hidden_count = 2}, 131, 3, 12), 2);
}

static void large_logits_do_not_overflow(void **state)
{
    (void)state;
    float logits[] = {1000, 3000}, grads[2], target = 0;
    assert_true(cross_entropy(matrix(grads, 2, 1), matrix(logits, 2, 1), &target, 1) == 2000);
    assert_true(grads[0] == -1 && grads[1] == 1);
}

static void relu_keeps_a_nan(void **state)
{
    (void)state;
    float values[] = {NAN, -3, 3}, bias = 1;
    bias_forward(matrix(values, 1, 3), &bias, true);
    assert_true(isnan(values[0]) && values[1] == 0 && values[2] == 4);
}

/* Single elements take the scalar tail of the loop, as a processor without SIMD would. */
static void adam_gives_the_same_bits_at_any_vector_width(void **state)
{
    (void)state;
    enum { COUNT = 257 };
    float wide[4][COUNT], narrow[4][COUNT];
    for (size_t a = 0; a < 4; a++)
        for (size_t i = 0; i < COUNT; i++)
            wide[a][i] = narrow[a][i] = random_uniform(a, i) + (float)(a == 3);
    optimizer_update((params_t){wide[0], wide[1], wide[2], wide[3]}, (span_t){0, COUNT}, 0.1, 3);
    assert_memory_not_equal(wide, narrow, sizeof wide);
    for (size_t i = 0; i < COUNT; i++)
        optimizer_update((params_t){narrow[0], narrow[1], narrow[2], narrow[3]}, (span_t){i, 1},
                         0.1, 3);
    assert_memory_equal(wide, narrow, sizeof wide);
}

int main(void)
{
    setenv("COLL_WIREUP", "single", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regression),
        cmocka_unit_test(classification),
        cmocka_unit_test(several_buckets),
        cmocka_unit_test(large_logits_do_not_overflow),
        cmocka_unit_test(relu_keeps_a_nan),
        cmocka_unit_test(adam_gives_the_same_bits_at_any_vector_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
