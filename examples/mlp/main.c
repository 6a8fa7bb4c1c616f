/*
 * ddp-mlp trains a multilayer perceptron on all ranks of a job. Every rank runs this file from top
 * to bottom in step with the others. The passes themselves, with their sums, are in step.c.
 */
#include "examples/mlp/checkpoint.h"
#include "examples/mlp/claim.h"
#include "examples/mlp/compare.h"
#include "examples/mlp/cpu.h"
#include "examples/mlp/error.h"
#include "examples/mlp/layers.h"
#include "examples/mlp/report.h"
#include "examples/mlp/signals.h"
#include "examples/mlp/survive.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    options_t options;
    world_t world;
    data_t data;
    model_t model;
    progress_t progress;
    report_t report;
    claim_t claim;
    buckets_t buckets; /* of the last step */
    double accuracy;   /* of the current weights, or NAN if not measured */
    bool stopping;     /* the ranks have agreed to stop early */
} trainer_t;

/* Samples in one step of all ranks. Under tensor parallelism they share one batch. */
static size_t global_batch(const trainer_t *t)
{
    return t->options.batch_size * (t->options.tensor_parallel ? 1 : t->world.size);
}

/* The global batch that starts at `first`, cut short at the end of the data. */
static span_t batch_at(const trainer_t *t, size_t first, size_t total)
{
    return (span_t){first, smaller(global_batch(t), total - first)};
}

/* This rank's part of a global batch, which may be empty. */
static span_t shard_of(const trainer_t *t, span_t batch)
{
    return t->options.tensor_parallel ? batch : span_share(batch, t->world.rank, t->world.size);
}

/* Whether a sum over the ranks should count this rank's shard. */
static bool shard_counts(const trainer_t *t)
{
    return !t->options.tensor_parallel || t->world.rank == 0;
}

static bool train_step(trainer_t *t)
{
    model_t *model = &t->model;
    progress_t *progress = &t->progress;
    double start = seconds_now(), waited = t->world.waited;

    span_t batch = batch_at(t, progress->position, t->data.train_count);
    span_t shard = shard_of(t, batch);
    data_train_batch(&t->data, progress->epoch, shard, model->inputs, model->targets);
    if (!step_forward(model, shard.count))
        return false;

    /* Every sample weighs 1 / the global batch, so plain sums are exact for uneven shards too. */
    double loss = (t->data.classes ? cross_entropy : squared_error)(
        step_output_grad(model, shard.count), step_output(model, shard.count), model->targets,
        1.0 / (double)batch.count);

    bool ok = step_backward(model, shard.count, &t->buckets), late = t->options.survive;
    if (!(late ? step_await(model, &t->buckets)
               : step_update(model, &t->buckets, t->options.lr, progress->step + 1)) ||
        !ok)
        return false;

    /* A signal reaches each rank at another moment. The vote makes all stop after the same step. */
    double sums[2] = {shard_counts(t) ? loss : 0, signals_ask_to_stop()};
    if (!world_sum(&t->world, sums, 2, COLL_FLOAT64))
        return false;
    if (late) /* see survive.h */
        step_update(model, &t->buckets, t->options.lr, progress->step + 1);
    t->stopping = sums[1] > 0;
    t->accuracy = NAN;
    progress->loss = sums[0];
    progress->step++;
    progress->position = (progress->position + batch.count) % t->data.train_count;
    progress->epoch += progress->position == 0;
    if (!isfinite(progress->loss))
        return fail("the loss turned NaN or infinite at step %" PRIu64 "; lower --lr",
                    progress->step);

    effort_t effort = {1, (double)batch.count, seconds_now() - start, t->world.waited - waited};
    report_step(&t->report, progress, effort);
    return true;
}

static bool measure_accuracy(trainer_t *t)
{
    model_t *model = &t->model;
    size_t total = t->data.test_count;
    if (total == 0 || !isnan(t->accuracy))
        return true;
    uint64_t correct = 0;
    for (size_t first = 0; first < total; first += global_batch(t)) {
        span_t shard = shard_of(t, batch_at(t, first, total));
        data_test_batch(&t->data, shard, model->inputs, model->targets);
        if (!step_forward(model, shard.count))
            return false;
        if (shard_counts(t))
            correct += count_correct(step_output(model, shard.count), model->targets);
    }
    if (!world_sum(&t->world, &correct, 1, COLL_INT64))
        return false;
    t->accuracy = (double)correct / (double)total;
    return true;
}

static bool saves(const trainer_t *t)
{
    return t->options.checkpoint && !t->claim.file.read_only;
}

static bool save(trainer_t *t)
{
    return !saves(t) || (step_join(&t->model, &t->buckets, t->model.params.exp_avg) &&
                         step_join(&t->model, &t->buckets, t->model.params.exp_avg_sq) &&
                         claim_save(&t->claim, &t->model, &t->data, &t->progress));
}

/* A side output has failed on all ranks. That ends the run, but must not cost its work. */
static bool save_and_fail(trainer_t *t)
{
    if (!t->world.broken)
        save(t);
    return false;
}

static bool finished(const trainer_t *t)
{
    return t->stopping || t->progress.step >= t->report.last_step;
}

static bool train(trainer_t *t)
{
    const options_t *options = &t->options;
    while (!finished(t)) {
        if (!train_step(t))
            return false;
        uint64_t step = t->progress.step;

        /* After a signal the checkpoint comes first: the time left may be short. */
        bool test =
            t->data.test_count && !t->stopping && (t->progress.position == 0 || finished(t));
        if (test && !measure_accuracy(t))
            return false;
        if ((test || finished(t) || step % options->log_interval == 0) &&
            !world_agree(&t->world, report_interval(&t->report, &t->progress, t->accuracy)))
            return save_and_fail(t);
        if (options->checkpoint_interval && step % options->checkpoint_interval == 0 &&
            !finished(t) && !save(t))
            return false;
    }
    return true;
}

static bool conclude(trainer_t *t)
{
    const options_t *options = &t->options;
    uint64_t hash;
    report_hide_bar(&t->report);
    if (!step_join(&t->model, &t->buckets, t->model.params.grads))
        return false;
    bool alike = !options->compare_params || compare_params(&t->model);
    if (t->world.broken || (alike && !save(t)))
        return false;
    /* After a mismatch the ranks' files are the evidence, so they are written and kept. */
    if (options->param_dir && !compare_write_files(&t->model, options->param_dir))
        return false;
    if (!alike || (options->param_dir && options->compare_params && options->cleanup &&
                   !compare_remove_files(&t->world, options->param_dir)))
        return false;
    if (t->stopping)
        report_say(&t->report, "stopped by a signal at step %" PRIu64, t->progress.step);
    if (saves(t))
        report_say(&t->report, "saved %s", options->checkpoint);
    return measure_accuracy(t) && model_hash(&t->model, &hash) &&
           world_agree(&t->world, report_done(&t->report, &t->progress, t->accuracy, hash));
}

/* Where --steps or --epochs ends the run, whichever comes first. */
static uint64_t last_step(const trainer_t *t)
{
    const progress_t *now = &t->progress;
    if (t->options.epochs == UNLIMITED)
        return t->options.steps;
    if (t->options.epochs <= now->epoch)
        return now->step;
    size_t batch = global_batch(t), count = t->data.train_count;
    uint64_t in_this_epoch = (count - now->position + batch - 1) / batch;
    uint64_t in_later_ones = (t->options.epochs - now->epoch - 1) * ((count + batch - 1) / batch);
    return smaller(t->options.steps, now->step + in_this_epoch + in_later_ones);
}

static bool resume(trainer_t *t)
{
    const char *path = t->options.checkpoint;
    if (!path)
        return true;
    if (!claim_take(&t->claim, &t->options, &t->world))
        return false;
    bool loads = t->options.resume && t->claim.file.exists;
    if (loads && !checkpoint_load(path, &t->model, &t->data, &t->progress))
        return false;
    if (!saves(t) && last_step(t) > t->progress.step)
        return fail("cannot train on from %s: it is read-only; resume from a copy", path);
    if (t->world.rank == 0 && loads)
        printf("resumed from %s at step %" PRIu64 "\n", path, t->progress.step);
    else if (t->world.rank == 0 && t->options.resume)
        printf("no checkpoint at %s yet; starting afresh\n", path);
    return true;
}

static bool set_up(trainer_t *t)
{
    world_t *world = &t->world;
    data_t *data = &t->data;
    if (!compare_options(world, &t->options) ||
        !world_agree(world, data_create(data, &t->options) && compare_prepare(&t->options)) ||
        !compare_data(world, data))
        return false;
    shape_t shape = {data->features, larger(data->classes, 1),
                     larger(data->train_count, data->test_count)};
    if (!model_create(&t->model, world, &t->options, shape) || !resume(t) ||
        !world_agree(world,
                     report_open(&t->report, &t->options, world, data->train_count, last_step(t))))
        return false;
    if (t->options.data && !data->test_count)
        report_say(&t->report,
                   "%s has no test set, named like t10k-images-idx3-ubyte.gz; nothing is tested",
                   t->options.data);
    fprintf(stderr, "rank %d of %d on %s: %zu parameters, %s\n", world->rank, world->size,
            world->host, t->model.param_count, cpu_describe());
    return true;
}

static bool recover(trainer_t *t)
{
    char reason[ERROR_SIZE], lost[64];
    snprintf(reason, sizeof reason, "%s", error_message());
    if (!survive(&t->model, &t->buckets, t->options.lr, &t->progress, &t->stopping, lost))
        return false;
    bool inherits = t->world.rank == 0 && !t->report.speaks;
    if (inherits)
        claim_inherit(&t->claim, t->world.host);
    bool reports = !inherits || report_inherit(&t->report, &t->options);
    t->accuracy = NAN;
    t->report.last_step = last_step(t);
    report_say(&t->report, "lost ranks: %s; going on with %d rank%s after step %" PRIu64 ": %s",
               lost, t->world.size, t->world.size == 1 ? "" : "s", t->progress.step, reason);
    return world_agree(&t->world, reports) || t->world.broken || save_and_fail(t);
}

static bool run(trainer_t *t)
{
    while (t->world.broken || !train(t) || !conclude(t))
        if (!t->options.survive || !t->world.broken || !recover(t))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    static trainer_t t = {.progress.loss = NAN, .accuracy = NAN};
    cpu_prepare(argv);
    signals_prepare();
    setvbuf(stdout, NULL, _IOLBF, 0); /* a log can be followed as it grows */

    bool parsed = options_parse(&t.options, argc, argv);
    if (t.options.help) {
        options_print_help();
        return EXIT_SUCCESS;
    }
    if (t.options.version && parsed) {
        puts("ddp-mlp " DDP_VERSION);
        return EXIT_SUCCESS;
    }

    /* Even bad flags wait for the world, so that one rank reports them and not a thousand. */
    bool joined = world_join(&t.world);
    signals_catch_endings(); /* only now, so that they can end a wait for ranks that never come */
    bool started = joined && world_agree(&t.world, parsed);
    bool ok = started && set_up(&t) && run(&t);

    report_close(&t.report);
    claim_release(&t.claim);
    if (!ok && (t.world.rank == 0 || t.world.broken))
        fprintf(stderr, "ddp-mlp: %s\n", error_message());
    model_destroy(&t.model);
    data_destroy(&t.data);
    /* This waits for rank 0's message, which a launcher that kills at the first exit would lose. */
    if (!world_leave(&t.world) && ok && !t.options.survive) {
        fprintf(stderr, "ddp-mlp: %s\n", error_message());
        return EXIT_FAILURE;
    }
    return ok ? EXIT_SUCCESS : parsed ? EXIT_FAILURE : EXIT_USAGE;
}
