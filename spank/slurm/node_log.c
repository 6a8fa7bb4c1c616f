#include "spank/slurm/node_log.h"

#include "spank/step/fault.h"

#include <fcntl.h>
#include <unistd.h>

/* For a step, whatever its tasks write into the pipe. */
enum { FAULTS_MOST = 16 };

static struct {
    char step[160]; /* only what Slurm vouches for */
    bool is_open;
    int pipe[2];
    uint32_t faults;
} logbook;

int node_log_open(spank_t spank)
{
    uint32_t job = 0, step = 0, nodes = 0, tasks = 0;
    uid_t user = (uid_t)-1;
    spank_get_item(spank, S_JOB_ID, &job);
    spank_get_item(spank, S_JOB_STEPID, &step);
    spank_get_item(spank, S_JOB_UID, &user);
    spank_get_item(spank, S_JOB_NNODES, &nodes);
    spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &tasks);
    text_append(logbook.step, sizeof logbook.step,
                "job=%u step=%u uid=%u nodes=%u tasks=%u version=" DDP_VERSION, job, step, user,
                nodes, tasks);
    slurm_info("ddp: step %s", logbook.step);
    logbook.is_open = pipe2(logbook.pipe, O_CLOEXEC | O_NONBLOCK) == 0;
    return logbook.is_open ? logbook.pipe[1] : 0;
}

void node_log_collect(void)
{
    char frame[FAULT_FRAME_SIZE], words[FAULT_WORDS_SIZE];
    while (logbook.is_open && logbook.faults < FAULTS_MOST &&
           read(logbook.pipe[0], frame, sizeof frame) == sizeof frame) {
        logbook.faults++;
        if (fault_word(frame, words))
            slurm_info("ddp: fault %s %s", logbook.step, words);
    }
}

void node_log_close(void)
{
    node_log_collect();
    if (logbook.is_open) {
        close(logbook.pipe[0]);
        close(logbook.pipe[1]);
    }
    logbook.is_open = false;
}
