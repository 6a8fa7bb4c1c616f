#include "spank/watch/stack/owner.h"

#include "spank/base/text.h"
#include "spank/watch/stack/names.h"

#include <string.h>

static const char packages[] = "*/site-packages/* */dist-packages/*";
static const char standard_library[] =
    "*/lib/python3.[0-9]*/* */lib64/python3.[0-9]*/* */python3[0-9]*.zip/* <frozen*";
/* These count wherever they are, as in a checkout. */
static const char our_packages[] =
    "*/torch_coll/* torch_coll/* */torch/distributed/* */torch/nn/* */torch/utils/* "
    "*/torch/autograd/* */torchinductor_*/* <eval_with_key>*";
static const char frameworks[] =
    "*/torch/* */jax/* */jaxlib/* */numpy/* */mpi4py/* */lightning/* */pytorch_lightning/* "
    "*/lightning_fabric/* */accelerate/* */deepspeed/* */tensorflow/* */typing_extensions.py";

static const char system_folders[] =
    "/usr/lib* /lib/* /lib64/* /usr/bin/* /usr/sbin/* /bin/* /sbin/* /memfd:* /dev/* "
    "/.singularity.d/* */.triton/*";
static const char known_libraries[] =
    "libc.so* libc-2* ld-* libm.so* libpthread* libdl* libstdc++* libgcc_s* libgomp* libomp* "
    "libiomp* libffi* libpython3* libgfortran* libmkl* libopenblas* libcoll.so* libmpi* libopen-* "
    "libpmi* mca_* libuc[cmpst]* libfabric* libibverbs* libhwloc* libevent* libcuda* libcublas* "
    "libcudnn* libnccl* librccl* libamdhip* libtorch* libc10* libgloo* libjax* libasan* libtsan* "
    "libnvidia* librdmacm* libpsm* libmlx* libnuma* libhcoll* libxpmem*";
/* What the compiler and the linker put into a user's program. */
static const char linked_in[] =
    "_start std::* __gnu_cxx::* __gthread* __libc_* cuda[A-Z]* __cudart* libcudart_static*";

bool owner_is_library_file(const char *path)
{
    return name_matches(path, packages) || name_matches(path, standard_library) ||
           name_matches(path, our_packages);
}

/* PREFIX/lib goes with PREFIX/bin/program and with PREFIX/program. */
static bool is_beside_program(const char *path, const char *program)
{
    const char *name = name_of_file(path);
    const char *folder = memrchr(path, '/', (size_t)(name - 1 - path));
    if (!folder || !text_starts_with(folder, "/lib"))
        return false;
    size_t prefix = (size_t)(folder + 1 - path);
    if (strncmp(path, program, prefix) != 0)
        return false;
    return !strchr(program + prefix, '/') || text_starts_with(program + prefix, "bin/");
}

/* The few lines that pip writes for a command, or with which multiprocessing starts a child. */
static bool is_stub(const struct stack *stack, const struct frame *frame)
{
    enum { LONGEST_STUB = 40 };
    if (frame == stack->frames || frame + 1 != stack->frames + stack->count || frame[-1].native)
        return false;
    if (strcmp(frame->file, "<string>") == 0)
        return strstr(frame[-1].file, "/multiprocessing/");
    return name_matches(frame->file, "*/bin/*") && !name_matches(frame->file, "*.py") &&
           frame->line <= LONGEST_STUB && name_matches(frame[-1].file, packages);
}

bool owner_is_user(const struct stack *stack, const struct frame *frame)
{
    const char *path = frame->file;
    if (!frame->native)
        return !owner_is_library_file(path) && !is_stub(stack, frame);
    if (*path != '/' || name_matches(path, system_folders) ||
        name_matches(frame->function, linked_in))
        return false;
    if (strcmp(path, stack->program) == 0)
        return true;
    if (name_matches(name_of_file(path), known_libraries) || owner_is_library_file(path))
        return false;
    /* A site's modules and conda put libraries that we cannot know into folders named so. */
    return !name_matches(path, "*/lib/* */lib64/*") || is_beside_program(path, stack->program);
}

bool owner_is_application(const struct frame *frame)
{
    if (frame->native)
        return *frame->function && !name_matches(name_of_file(frame->file), known_libraries);
    return name_matches(frame->file, packages) && !name_matches(frame->file, frameworks) &&
           !name_matches(frame->file, our_packages);
}
