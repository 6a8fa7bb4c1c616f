#include "spank/slurm/node_side.h"

#include "spank/base/clock.h"
#include "spank/exchange/client.h"
#include "spank/slurm/implied.h"
#include "spank/slurm/node_log.h"
#include "spank/step/pyxis.h"
#include "spank/step/survey.h"
#include "spank/watch/start.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where the node's first task leaves the answer for the others. Root reads only a flag. */
struct board {
    _Atomic uint32_t verdict;
    _Atomic uint32_t is_spoken_for;
    struct problem unheard; /* why the greeting failed */
    struct answer answer;
    char room[ANSWER_SIZE];
};

static struct {
    bool has_ticket, active;
    struct problem fatal;        /* keeps this node from reaching srun */
    struct problem site_problem; /* is reported to srun */
    struct site site;
    struct ticket ticket;
    char srun[INET6_ADDRSTRLEN];
    struct own_name own_name;
    struct before_pyxis before_pyxis;
    struct hold hold; /* in the node's first task */
    int fault_pipe;
    struct board *board;
    struct watch_program watcher;
} node;

static const char *get_variable(void *spank, const char *name)
{
    char **entries = NULL;
    size_t length = strlen(name);
    spank_get_item(spank, S_JOB_ENV, &entries);
    for (; entries && *entries; entries++)
        if (strncmp(*entries, name, length) == 0 && (*entries)[length] == '=')
            return *entries + length + 1;
    return NULL;
}

static bool put_variable(void *spank, const char *name, const char *value)
{
    return (value ? spank_setenv(spank, name, value, true) : spank_unsetenv(spank, name)) ==
           ESPANK_SUCCESS;
}

static bool open_node(spank_t spank, const char *ticket)
{
    /* slurmd sets this to where the launch came from, over any value of the user's. */
    const char *srun = get_variable(spank, "SLURM_SRUN_COMM_HOST");
    text_copy(node.srun, sizeof node.srun, srun ? srun : "");
    if (!ticket_read(ticket, &node.ticket))
        return fail(&node.fatal, TICKET_VARIABLE " is not what srun --ddp wrote. Do not set it");
    void *page =
        mmap(NULL, sizeof *node.board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return fail(&node.fatal, "cannot map memory: %m");
    node.board = page;
    /* Here, because a task may be inside a container by the time it starts. */
    node.own_name = own_name_resolve();
    watch_locate(&node.watcher, WATCH_FROM_PLUGIN);
    return true;
}

void node_side_prepare(spank_t spank, int count, char **arguments)
{
    uint32_t step = UINT32_MAX;
    const char *ticket = get_variable(spank, TICKET_VARIABLE);
    spank_get_item(spank, S_JOB_STEPID, &step);
    node.has_ticket = ticket != NULL;
    node.active = ticket && step <= SLURM_MAX_NORMAL_STEP_ID;
    if (!node.active)
        return;
    node.fault_pipe = node_log_open(spank);
    site_parse(&node.site, count, arguments, &node.site_problem);
    pyxis_remember(&(struct environment){get_variable, put_variable, spank}, &node.before_pyxis);
    open_node(spank, ticket);
}

static bool greet(spank_t spank, const char *trouble, struct problem *problem)
{
    struct report greeting = {.is_greeting = true};
    struct answer answer = {0};
    static char room[ANSWER_SIZE];
    /* slurmstepd's own. Until a task starts, the step's is that of the node where srun runs. */
    const char *name = getenv("SLURMD_NODENAME");
    text_copy(greeting.node, sizeof greeting.node, name ? name : "a node");
    text_copy(greeting.problem.text, sizeof greeting.problem.text, trouble);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &greeting.tasks);
    bool heard = client_ask(node.srun, &node.ticket, &greeting, "", &answer, room, problem);
    fault_post(node.fault_pipe, &answer.fault);
    return heard;
}

void node_side_greet(spank_t spank)
{
    if (node.board)
        greet(spank, "", &node.board->unheard);
}

/* The first verdict stands. A raw futex, since root must not trust a lock that a task can write. */
static void post(enum verdict verdict)
{
    uint32_t pending = VERDICT_PENDING;
    atomic_compare_exchange_strong(&node.board->verdict, &pending, verdict);
    syscall(SYS_futex, &node.board->verdict, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void complain(spank_t spank, const char *text, const char *cure)
{
    const char *name = get_variable(spank, "SLURMD_NODENAME");
    dprintf(STDERR_FILENO, "ddp: error: %s: %s%s\n", name ? name : "a node", text, cure);
    /* srun drops the output that it has not read yet once our exit has got the other tasks killed.
     */
    poll(NULL, 0, SECOND / 2);
}

/* A failure of this node's goes to srun, which prints it once and fails the other nodes. */
static void speak_for_node(spank_t spank, struct report *report)
{
    report->speaks_for = report->tasks;
    node.board->is_spoken_for = true;
    if (*node.site_problem.text)
        report->problem = node.site_problem;
    if (!*report->problem.text && survey_network(report, node.srun))
        survey_ports(report, &node.hold);

    const char *nodes = get_variable(spank, "SLURM_STEP_NODELIST");
    struct board *board = node.board;
    struct problem problem = board->unheard;
    bool heard = !*problem.text && client_ask(node.srun, &node.ticket, report, nodes ? nodes : "",
                                              &board->answer, board->room, &problem);
    struct fault fault = heard ? board->answer.fault : fault_at_start(report->node, problem.text);
    fault_post(node.fault_pipe, &fault);
    if (!heard)
        complain(spank, problem.text, ". Firewalls must let nodes reach srun (see SrunPortRange)");
    survey_names(report, &board->answer);
    post(heard ? board->answer.verdict : VERDICT_FAILED);
}

/* Until exec, a task has slurmstepd's handlers, which newer releases use to swallow these. */
static void let_signals_end_task(void)
{
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], SIG_DFL) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

/* From here on Slurm's task is the watcher, and this code goes on in its child. */
static void start_watcher(spank_t spank, const struct report *report)
{
    struct watch_orders orders;
    struct problem problem;
    char process[16] = "";
    if (!node.ticket.terms.port)
        return;
    watch_orders_fill(&orders, &node.ticket, node.srun, report);
    orders.fault_pipe = (uint32_t)node.fault_pipe;
    if (watch_start_watcher(&node.watcher, orders, NULL, &problem))
        ports_release(&node.hold); /* the watcher has them, so the program need not */
    else if (orders.is_first_on_node)
        dprintf(STDERR_FILENO, "ddp: warning: %s is not watched: %s\n", report->node, problem.text);
    text_append(process, sizeof process, "%d", getpid());
    put_variable(spank, "SLURM_TASK_PID", process);
}

/* Slurm's variables hold what a batch job asked for, and nothing of srun's own --mem. */
static uint32_t granted_memory(spank_t spank)
{
    uint64_t megabytes = 0;
    spank_get_item(spank, S_STEP_ALLOC_MEM, &megabytes);
    return megabytes <= UINT32_MAX ? (uint32_t)megabytes : 0;
}

static bool join(spank_t spank, const struct environment *environment)
{
    int local_id = 0;
    spank_get_item(spank, S_TASK_ID, &local_id);
    if (*node.fatal.text) {
        if (local_id == 0)
            complain(spank, node.fatal.text, "");
        return false;
    }
    struct report report;
    int count = 0;
    char **words = NULL;
    spank_get_item(spank, S_JOB_ARGV, &count, &words);
    pyxis_undo(environment, &node.before_pyxis);
    survey_task(&report, environment, &node.ticket.options, &node.site);
    survey_command(&report, environment, count, words);
    spank_get_item(spank, S_STEP_CPUS_PER_TASK, &report.cpus_per_task);
    report.memory = granted_memory(spank);
    report.own_name = node.own_name;
    /* proctrack/linuxproc spares any process called slurmstepd, which would wait on unkillably. */
    prctl(PR_SET_NAME, "ddp-waiting");
    let_signals_end_task();
    if (local_id == 0)
        speak_for_node(spank, &report);
    while (node.board->verdict == VERDICT_PENDING)
        syscall(SYS_futex, &node.board->verdict, FUTEX_WAIT, VERDICT_PENDING, NULL, NULL, 0);
    if (node.board->verdict != VERDICT_AGREED)
        return false;
    if (!*report.problem.text &&
        environment_apply(environment, &report, &node.board->answer, &report.problem)) {
        start_watcher(spank, &report);
        return true;
    }
    complain(spank, report.problem.text, "");
    return false;
}

void node_side_start_task(spank_t spank)
{
    struct environment environment = {get_variable, put_variable, spank};
    if (!node.has_ticket)
        return;
    put_variable(spank, TICKET_VARIABLE, NULL);
    put_variable(spank, RETRY_VARIABLE, NULL);
    implied_forget(&environment);
    if (node.active && !join(spank, &environment))
        _exit(EXIT_FAILURE);
}

void node_side_end_task(spank_t spank)
{
    if (!node.board)
        return;
    /* If the first task died before it had an answer, the others must not wait for one. */
    post(VERDICT_FAILED);
    if (!atomic_exchange(&node.board->is_spoken_for, true))
        greet(spank,
              "a task ended before its program could start, as when a container cannot be "
              "imported. See the messages above",
              &(struct problem){""});
    node_log_collect();
}

void node_side_finish(void)
{
    node_log_close();
    if (!node.board)
        return;
    munmap(node.board, sizeof *node.board);
    close(node.watcher.root);
    node.board = NULL;
}
