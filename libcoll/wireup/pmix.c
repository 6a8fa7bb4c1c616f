/* The wireup over the launcher's PMIx server. */
#include "libcoll/base/error.h"
#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/wireup/wireup.h"

#include <dlfcn.h>
#include <math.h>
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/*
 * A fence needs every rank, and cannot say who is missing. When it takes longer than this, ranks
 * also ask for their parents one by one, so that those who are there form a tree and find out.
 */
static const double FENCE_PATIENCE = 0.25, FENCE_END = 5;

/* A call that PMIx completes on its own thread, maybe after we have stopped waiting. */
typedef struct {
    bool pending;
    pmix_status_t status;
    contact_t contact;
    pmix_proc_t proc;
    pmix_info_t info;
    pmix_key_t key;
} call_t;

typedef struct {
    wireup_t wireup;
    pmix_proc_t self;
    pmix_key_t key;
    double since;
    bool failed;
    call_t *fence, *fetch;
    bool fetch_is_final; /* it began after the fence had ended */
} pmix_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t completed = PTHREAD_COND_INITIALIZER;
static pid_t user; /* the process that first used PMIx; a forked child must not */
static bool kept_open;

static void complete(pmix_status_t status, void *argument)
{
    call_t *call = argument;
    pthread_mutex_lock(&lock);
    bool abandoned = !call->pending;
    call->pending = false;
    call->status = status;
    pthread_cond_broadcast(&completed);
    pthread_mutex_unlock(&lock);
    if (abandoned)
        free(call);
}

static void complete_fetch(pmix_status_t status, pmix_value_t *value, void *argument)
{
    call_t *call = argument;
    if (status == PMIX_SUCCESS &&
        (!value || value->type != PMIX_BYTE_OBJECT ||
         !contact_decode(&call->contact, value->data.bo.bytes, value->data.bo.size)))
        status = PMIX_ERR_TYPE_MISMATCH;
    complete(status, call);
}

/* Returns whether the call has ended. */
static bool await(call_t *call, double until)
{
    until = fmax(until, 0);
    struct timespec limit = {(time_t)until, (long)((until - floor(until)) * 1e9)};
    pthread_mutex_lock(&lock);
    while (call->pending && pthread_cond_clockwait(&completed, &lock, CLOCK_MONOTONIC, &limit) == 0)
        continue;
    bool ended = !call->pending;
    pthread_mutex_unlock(&lock);
    return ended;
}

/* Frees the call, or leaves that to its completion. */
static void abandon(call_t **call)
{
    if (!*call)
        return;
    pthread_mutex_lock(&lock);
    bool ended = !(*call)->pending;
    (*call)->pending = false;
    pthread_mutex_unlock(&lock);
    if (ended)
        free(*call);
    *call = NULL;
}

static call_t *call_create(const pmix_t *pmix, pmix_rank_t rank, const char *flag)
{
    call_t *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->pending = true;
    call->proc = pmix->self;
    call->proc.rank = rank;
    memcpy(call->key, pmix->key, sizeof call->key);
    snprintf(call->info.key, sizeof call->info.key, "%s", flag);
    call->info.value = (pmix_value_t){.type = PMIX_BOOL, .data.flag = true};
    return call;
}

static coll_status_t failure(const char *what, pmix_status_t status)
{
    return error_set(COLL_ERR_WIREUP,
                     "%s failed with %s; has a rank exited before coll_init? COLL_WIREUP=env does "
                     "without PMIx",
                     what, PMIx_Error_string(status));
}

static coll_status_t pmix_put(wireup_t *wireup, const contact_t *mine)
{
    pmix_t *pmix = (pmix_t *)wireup;
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)mine, sizeof *mine}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, pmix->key, &value);
    if (status == PMIX_SUCCESS)
        status = PMIx_Commit();
    if (status != PMIX_SUCCESS)
        return failure("PMIx_Put", status);
    pmix->since = clock_seconds();
    call_t *fence = pmix->fence = call_create(pmix, PMIX_RANK_WILDCARD, PMIX_COLLECT_DATA);
    if (!fence)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    status = PMIx_Fence_nb(&fence->proc, 1, &fence->info, 1, complete, fence);
    if (status != PMIX_SUCCESS)
        *fence = (call_t){.status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status};
    return COLL_OK;
}

static coll_status_t pmix_get(wireup_t *wireup, int rank, contact_t *contact, double seconds)
{
    pmix_t *pmix = (pmix_t *)wireup;
    double until = clock_seconds() + seconds, patience = wireup->blind ? INFINITY : FENCE_PATIENCE;
    double impatient = pmix->since + patience;
    bool fenced = await(pmix->fence, fmin(until, impatient)) && pmix->fence->status == PMIX_SUCCESS;
    if (!fenced && clock_seconds() < impatient) {
        wireup_pause(pmix->since, until);
        return COLL_ERR_TIMEOUT;
    }
    if (fenced && !pmix->fetch_is_final)
        abandon(&pmix->fetch);
    if (!pmix->fetch) {
        call_t *fetch = pmix->fetch = call_create(pmix, (pmix_rank_t)rank, PMIX_GET_REFRESH_CACHE);
        if (!fetch)
            return error_set(COLL_ERR_RESOURCE, "out of memory");
        pmix->fetch_is_final = fenced;
        pmix_status_t status = PMIx_Get_nb(&fetch->proc, fetch->key, fenced ? NULL : &fetch->info,
                                           !fenced, complete_fetch, fetch);
        if (status != PMIX_SUCCESS)
            *fetch = (call_t){.status = status};
    }
    if (!await(pmix->fetch, until))
        return COLL_ERR_TIMEOUT;
    pmix_status_t status = pmix->fetch->status;
    *contact = pmix->fetch->contact;
    abandon(&pmix->fetch);
    if (status == PMIX_SUCCESS)
        return COLL_OK;
    if (fenced)
        return failure("PMIx_Get", status);
    wireup_pause(pmix->since, until);
    return COLL_ERR_TIMEOUT;
}

static void pmix_fail(wireup_t *wireup, coll_status_t status, const char *text, double until)
{
    (void)status, (void)text, (void)until;
    ((pmix_t *)wireup)->failed = true;
}

/* The major version of an Open MPI that is loaded and has not started yet, or 0. */
static long coming_open_mpi(void)
{
    enum { MOST_VERSION_BYTES = 8192 }; /* MPICH's and the standard ABI's; Open MPI's is 256 */
    static const char NAME[] = "Open MPI v";
    int (*initialized)(int *), (*describe)(char *, int *), started = 1, length;
    char version[MOST_VERSION_BYTES];
    *(void **)&initialized = dlsym(RTLD_DEFAULT, "MPI_Initialized");
    *(void **)&describe = dlsym(RTLD_DEFAULT, "MPI_Get_library_version");
    bool comes = initialized && describe && initialized(&started) == 0 && !started &&
                 describe(version, &length) == 0 && strncmp(version, NAME, strlen(NAME)) == 0;
    return comes ? strtol(version + strlen(NAME), NULL, 10) : 0;
}

static void finalize_at_exit(void)
{
    if (getpid() == user)
        PMIx_Finalize(NULL, 0);
}

/*
 * A launcher ends the whole job when a process leaves PMIx open, so close it now. Open MPI 5 can
 * start only after that, and Open MPI 4 only before. And mpirun's server now and then loses the
 * data of a rank that reconnects, so one that has `published` stays there for its next init.
 */
static void release(bool published)
{
    long open_mpi = coming_open_mpi();
    bool keep = open_mpi ? open_mpi < 5 : published && getenv("OMPI_COMM_WORLD_SIZE");
    if (!kept_open && keep && atexit(finalize_at_exit) == 0)
        kept_open = true;
    else
        PMIx_Finalize(NULL, 0);
}

static void pmix_close(wireup_t *wireup)
{
    pmix_t *pmix = (pmix_t *)wireup;
    /* After a success all ranks have entered the fence. It must end before the next one starts. */
    if (pmix->fence && !pmix->failed)
        await(pmix->fence, clock_seconds() + FENCE_END);
    bool published = pmix->fence;
    abandon(&pmix->fence);
    abandon(&pmix->fetch);
    release(published);
}

static coll_status_t read_size(pmix_proc_t job, int *size)
{
    pmix_value_t *value;
    job.rank = PMIX_RANK_WILDCARD;
    pmix_status_t status = PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &value);
    if (status != PMIX_SUCCESS)
        return failure("PMIx_Get of the job's size", status);
    uint32_t count = value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    if (count > MAX_RANKS)
        return error_set(COLL_ERR_CONFIG, "the job has %u ranks; the limit is %d", count,
                         MAX_RANKS);
    *size = (int)count;
    return COLL_OK;
}

/*
 * Slurm (22.05 to 26.05) takes a node's place in the step for its place in the job. So it asks the
 * wrong node for a single rank's data, and serves no fence for the 30 s in which it tries again.
 */
static bool misroutes_fetches(const pmix_proc_t *self)
{
    static const char SLURMS[] = "slurm.pmix.";
    const char *step = getenv("SLURM_STEP_NODELIST"), *job = getenv("SLURM_JOB_NODELIST");
    return strncmp(self->nspace, SLURMS, strlen(SLURMS)) == 0 && step && job &&
           strpbrk(step, ",[") && strcmp(step, job) != 0;
}

static coll_status_t absent(const char **absence, const char *reason)
{
    *absence = reason;
    return COLL_ERR_WIREUP;
}

coll_status_t pmix_open(wireup_t **wireup, const char **absence)
{
    static unsigned generations;
    /* Without a server PMIx_Init is slow, and leaves PMIx half started. */
    if (!getenv("PMIX_NAMESPACE"))
        return absent(absence, "the launcher offers no PMIx server");
    if (user && user != getpid())
        return absent(absence, "a forked child cannot use its parent's PMIx identity");
    pmix_proc_t self;
    pmix_status_t answer = PMIx_Init(&self, NULL, 0);
    if (answer != PMIX_SUCCESS) {
        static _Thread_local char reason[96];
        snprintf(reason, sizeof reason, "the PMIx server does not answer: %s",
                 PMIx_Error_string(answer));
        return absent(absence, reason);
    }
    user = getpid();
    wireup_t start = {"pmix",    (int)self.rank,     0, pmix_put, pmix_get,
                      pmix_fail, .close = pmix_close};
    start.blind = misroutes_fetches(&self);
    start.advice = start.blind
                       ? "On part of a job's nodes, Slurm's PMIx lets no rank join until all "
                         "have started. With srun --ddp, only the late ones are named."
                       : "If all ranks did start, PMIx may be blocked between the nodes: try "
                         "--mpi=none or COLL_WIREUP=env.";
    coll_status_t status = read_size(self, &start.size);
    if (!status)
        status = wireup_create(&start, sizeof(pmix_t), wireup);
    if (status) {
        release(false);
        return status;
    }
    pmix_t *pmix = (pmix_t *)*wireup;
    pmix->self = self;
    snprintf(pmix->key, sizeof pmix->key, "libcoll.%u", generations++);
    return COLL_OK;
}
