#include "spank/watch/watcher.h"

#include "spank/step/outcome.h"
#include "spank/watch/beacon.h"
#include "spank/watch/ender.h"
#include "spank/watch/lookout.h"
#include "spank/watch/pace.h"
#include "spank/watch/ranks.h"
#include "spank/watch/signals.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ENDING_TICK = SECOND / 10,
    /* For the hub's word after the program's end. A failure may take it a look at all ranks. */
    SHORT_PATIENCE = SECOND,
    LONG_PATIENCE = 15 * SECOND,
    /* The hub pings every two seconds. */
    DEPUTY_PATIENCE = (LOST_AFTER + 2) * SECOND,
};

/* Not on the stack, since a crash jumps out of the loop. */
static struct {
    const struct watch_orders *orders;
    pid_t witness, slurmstepd, hub_process;
    struct channel hub;
    char hub_node[NODE_NAME_SIZE];
    bool is_welcome, hub_is_lost;
    int64_t heard_at, ticked_at, ended_at;
    struct ranks *ranks;
    int beacon, status;
    bool is_released, is_ending, cannot_end;
    uint32_t exit_code; /* that the hub has given, or 0 */
    struct ender ender;
    struct lookout lookout;
    sigjmp_buf rescue;
} self = {.beacon = -1};

/* The caller frees them. */
static struct pids list_family(void)
{
    struct pids family = {0};
    pids_add_children(&family, getpid(), false);
    pids_remove(&family, self.witness);
    pids_remove(&family, self.hub_process);
    pids_add_descendants(&family);
    return family;
}

static void begin_ending(uint32_t exit_code)
{
    if (!self.is_released && !self.is_ending && (!self.ended_at || self.status))
        self.exit_code = exit_code;
    self.is_ending = true;
    ranks_stop(self.ranks);
}

static void take_bulletin(const struct bulletin *bulletin)
{
    self.heard_at = pace_now();
    if (bulletin->kind == BULLETIN_WELCOME) {
        self.is_welcome = true;
        text_copy(self.hub_node, sizeof self.hub_node, bulletin->text);
    } else if (bulletin->kind == BULLETIN_PING) {
        channel_send_word(&self.hub, BULLETIN_PONG, 0);
    } else if (bulletin->kind == BULLETIN_GLANCE || bulletin->kind == BULLETIN_LOOK) {
        ranks_look(self.ranks, bulletin);
    } else if (bulletin->kind == BULLETIN_FAULT) {
        fault_post((int)self.orders->fault_pipe, &bulletin->fault);
    } else if (bulletin->kind == BULLETIN_END) {
        begin_ending(bulletin->number & UINT8_MAX);
    } else if (bulletin->kind == BULLETIN_RELEASE) {
        self.is_released = true;
        /* A program that we ended has not succeeded, whatever it says. */
        if (!self.ender.asked_at || self.ended_at < self.ender.asked_at)
            self.exit_code = bulletin->number & UINT8_MAX;
    }
}

/* A new attempt may start without this task, which must not write beside it. */
static void fence(void)
{
    struct pids family = list_family();
    begin_ending(EXIT_LOST);
    ender_kill(&self.ender, &family);
    free(family.at);
}

static void hear_hub(void)
{
    char line[LINE_SIZE];
    struct bulletin bulletin;
    channel_flush(&self.hub);
    while (channel_receive(&self.hub, line))
        if (bulletin_read(line, &bulletin))
            take_bulletin(&bulletin);
    int error = self.hub.error;
    if (!error)
        return;
    channel_close(&self.hub);
    ranks_stop(self.ranks);
    if (self.is_welcome && self.orders->terms.fences)
        fence();
    if (!self.is_welcome && error != ECONNREFUSED && self.orders->is_first_on_node)
        fprintf(stderr, "ddp: warning: %s is not watched: no answer from %s port %u: %s\n",
                self.orders->node, self.orders->hub_host, self.orders->terms.port, strerror(error));
}

/* Under ddp-run the hub is on rank 0's node, which it cannot name if that is the one to fail. */
static bool hub_may_be_cut_off(void)
{
    int error = self.hub.error;
    return self.orders->is_deputy && self.is_welcome && !self.hub_is_lost && error != EPIPE &&
           error != ECONNRESET;
}

static void speak_for_hub(void)
{
    self.hub_is_lost = true;
    fprintf(stderr, "ddp: %s is silent: %s has not heard from it for %d s\n", self.hub_node,
            self.orders->node, DEPUTY_PATIENCE / SECOND);
}

static void look_for_slurmstepd(void)
{
    struct process_state state;
    if (self.slurmstepd && (!process_state(self.slurmstepd, 0, &state) || state.state == 'Z')) {
        self.slurmstepd = 0;
        channel_send_word(&self.hub, BULLETIN_ORPHANED, 0);
    }
}

static void tick(void)
{
    self.ticked_at = pace_now();
    ranks_tick(self.ranks);
    if (self.is_welcome && self.hub.fd >= 0 && !self.ended_at && !self.is_ending)
        lookout_tick(&self.lookout, self.orders, &self.hub);
    if (self.beacon < 0)
        self.beacon = beacon_open(self.orders->step);
    look_for_slurmstepd();
    if (hub_may_be_cut_off() && pace_since(self.heard_at) >= DEPUTY_PATIENCE)
        speak_for_hub();
}

static void take_end_of_program(int status)
{
    struct bulletin bulletin = {.kind = BULLETIN_ENDED};
    self.status = status;
    self.ended_at = pace_now();
    /* A program dies of its next output once slurmstepd is gone. */
    look_for_slurmstepd();
    ranks_describe_end(self.ranks, status, &bulletin.sample);
    channel_send_bulletin(&self.hub, &bulletin);
}

static void take_signals_and_children(void)
{
    struct signalfd_siginfo signal;
    while (signals_next(&signal)) {
        if (signals_is_request(&signal))
            channel_send_word(&self.hub, BULLETIN_SIGNAL, signal.ssi_signo);
        signals_pass_on(&signal, self.ended_at);
    }
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        ranks_take_status(self.ranks, child, status);
        bool is_program = child == (pid_t)self.orders->program && !self.ended_at;
        if (is_program && WIFSTOPPED(status))
            signals_take_stop(status);
        else if (is_program)
            take_end_of_program(status);
        else if (child == self.hub_process && !WIFSTOPPED(status))
            self.hub_process = 0;
    }
}

static void wait_and_serve(void)
{
    enum { SIGNALS, HUB, BEACON, RANKS };
    struct pollfd fds[RANKS + RANKS_FDS_MOST] = {
        [SIGNALS] = {.fd = signals_fd(), .events = POLLIN},
        [HUB] = {.fd = self.hub.fd, .events = channel_events(&self.hub)},
        [BEACON] = {.fd = self.beacon, .events = POLLIN},
    };
    size_t count = ranks_list_fds(self.ranks, fds + RANKS);
    int wait = SECOND - (int)pace_since(self.ticked_at);
    poll(fds, RANKS + count, self.is_ending || self.ended_at ? ENDING_TICK : wait > 0 ? wait : 0);
    ranks_serve(self.ranks, fds + RANKS, count);
    take_signals_and_children();
    if (self.hub.fd >= 0)
        hear_hub();
    if (fds[BEACON].revents)
        beacon_answer(self.beacon, self.orders);
    if (pace_since(self.ticked_at) >= SECOND)
        tick();
}

/* Returns whether any of the task's processes is still to be waited for. */
static bool end_family(void)
{
    struct pids family = list_family();
    if (family.count)
        self.cannot_end = ender_advance(&self.ender, &family, self.orders->node);
    free(family.at);
    return family.count && !self.cannot_end;
}

static bool is_done(void)
{
    if (self.is_ending && end_family())
        return false;
    uint32_t patience = self.status && self.is_welcome ? LONG_PATIENCE : SHORT_PATIENCE;
    return self.cannot_end || (self.ended_at && (self.is_released || self.hub.error ||
                                                 pace_since(self.ended_at) >= patience));
}

static _Noreturn void leave(void)
{
    channel_close(&self.hub);
    /* Slurm would kill the hub with the node's last task. A failure must reach -K at once. */
    while (self.hub_process && (!self.status || self.is_ending)) {
        poll(&(struct pollfd){.fd = signals_fd(), .events = POLLIN}, 1, SECOND);
        take_signals_and_children();
    }
    signals_exit_as(self.exit_code ? W_EXITCODE((int)self.exit_code, 0) : self.status);
}

static _Noreturn void carry_on_blind(void)
{
    static int crashes;
    if (crashes++ == 0) {
        dprintf(STDERR_FILENO,
                "ddp: warning: the watcher of task %u on %s has crashed; the task goes on\n",
                self.orders->task, self.orders->node);
        channel_send_word(&self.hub, BULLETIN_RESIGNED, 0);
        channel_close(&self.hub);
        if (self.ranks)
            ranks_stop(self.ranks);
    }
    if (self.ended_at)
        signals_exit_as(self.status);
    signals_only_wait();
}

void watcher_run(const struct watch_orders *orders, pid_t hub)
{
    self.orders = orders;
    self.hub_process = hub;
    self.hub.fd = -1;
    /* Orphans stay our descendants, which Yama asks of whatever we read. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    self.slurmstepd = process_find_ancestor("slurmstepd");
    if (sigsetjmp(self.rescue, true))
        carry_on_blind();
    self.witness = signals_start((pid_t)orders->program, self.slurmstepd, &self.rescue);
    if (!(self.ranks = ranks_create(orders, &self.hub)))
        signals_only_wait();
    channel_connect(&self.hub, orders->hub_host, orders->terms.port);
    channel_send_greeting(&self.hub, orders->token, orders->node, orders->task, orders->tasks);
    if (orders->terms.fences)
        channel_limit_silence(&self.hub, FENCE_AFTER);
    self.beacon = beacon_open(orders->step);
    self.ticked_at = pace_now();
    while (!is_done())
        wait_and_serve();
    leave();
}
