/* The seed is from: ddp-mlp --input-dim 2 --hidden 3 --optimizer adam --checkpoint FILE */
#include "examples/mlp/checkpoint.h"
#include "tests/fuzz/as_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static world_t world;
static data_t data;
static model_t model;

static void set_up(void)
{
    options_t options = {.num_samples = 512,
                         .input_dim = 2,
                         .hidden = {3},
                         .hidden_count = 1,
                         .batch_size = 1,
                         .adam = true};
    setenv("COLL_WIREUP", "single", 1);
    if (!world_join(&world) || !data_create(&data, &options) ||
        !model_create(&model, &world, &options, (shape_t){2, 1, 512}))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!world.comm)
        set_up();
    progress_t progress;
    bool loaded = checkpoint_load(as_file(bytes, size), &model, &data, &progress);
    if (world.broken || (loaded && progress.position >= data.train_count))
        abort();
    return 0;
}
