#include "spank/watch/hub/hub.h"

#include "spank/exchange/retry_client.h"
#include "spank/watch/hub/ending.h"
#include "spank/watch/hub/referee.h"
#include "spank/watch/pace.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    IDLE_TICK = SECOND,
    STALL_TICK = SECOND / 5,
    ENDING_TICK = SECOND / 50,
    VISITORS_MOST = 1024, /* connections that are no watcher's, or not yet */
    VISITOR_PATIENCE = 30 * SECOND,
    PICTURE_PATIENCE = 2 * SECOND, /* ddp-stacks shows what has come by then */
    STALL_LEAST = 2 * SECOND,      /* for ddp-stacks to name suspects */
    LATECOMER_PATIENCE = 5 * SECOND,
    LAST_NEWS_PATIENCE = SECOND / 2,
    BATCH = 256,
};

struct connection {
    struct channel channel;
    struct task *task; /* NULL for a visitor */
    uint32_t caller, look;
    bool is_answered;
    int64_t came_at;
    TAILQ_ENTRY(connection) link;
};

struct hub {
    const struct watch_orders *orders;
    int epoll, signals;
    TAILQ_HEAD(, connection) visitors;
    uint32_t visitor_count, watcher_count;
    struct table table;
    struct journal journal;
    struct stall stall;
    struct ending ending;
    struct retry_client retry;
    struct referee referee;
    int64_t advanced_at, greeted_at;
    bool srun_is_gone, srun_is_done, has_told_retry;
};

static void watch_fd(const struct hub *hub, int fd, uint32_t events, const void *owner)
{
    epoll_ctl(hub->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.ptr = (void *)owner}});
}

static void hang_up(struct hub *hub, struct connection *connection)
{
    if (connection->task) {
        table_lose(connection->task);
        hub->watcher_count--;
    } else {
        TAILQ_REMOVE(&hub->visitors, connection, link);
        hub->visitor_count--;
    }
    channel_close(&connection->channel);
    free(connection);
}

static bool take_greeting(struct hub *hub, struct connection *connection, const char *line)
{
    struct greeting greeting;
    if (!greeting_read(line, hub->orders->token, &greeting))
        return false;
    if ((connection->caller = greeting.caller) != CALLER_WATCHER) {
        connection->look = table_look(&hub->table, BULLETIN_LOOK);
        return true;
    }
    if (!(connection->task = table_admit(&hub->table, &greeting, &connection->channel)))
        return false;
    TAILQ_REMOVE(&hub->visitors, connection, link);
    hub->visitor_count--;
    hub->watcher_count++;
    if (!hub->greeted_at)
        retry_client_greet(&hub->retry, hub->orders);
    hub->greeted_at = pace_now();
    struct bulletin welcome = {.kind = BULLETIN_WELCOME};
    text_copy(welcome.text, sizeof welcome.text, hub->orders->node);
    channel_send_bulletin(&connection->channel, &welcome);
    ending_catch_up(&hub->ending, connection->task);
    return true;
}

static bool take_line(struct hub *hub, struct connection *connection, const char *line)
{
    struct bulletin bulletin;
    if (!connection->task)
        return !connection->look && take_greeting(hub, connection, line);
    if (!bulletin_read(line, &bulletin))
        return true;
    if (bulletin.kind == BULLETIN_SIGNAL)
        ending_take_signal(&hub->ending, connection->task, (int)bulletin.number);
    table_take(&hub->table, connection->task, &bulletin);
    return true;
}

static void serve(struct hub *hub, struct connection *connection)
{
    char line[LINE_SIZE];
    bool is_sound = true, is_flushed = channel_flush(&connection->channel);
    while (is_sound && channel_receive(&connection->channel, line))
        is_sound = take_line(hub, connection, line);
    if (!is_sound || connection->channel.error || (connection->is_answered && is_flushed))
        hang_up(hub, connection);
}

static void accept_batch(struct hub *hub)
{
    for (int i = 0; i < BATCH; i++) {
        int fd = accept4((int)hub->orders->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        bool is_full = fd < 0 && errno == EMFILE;
        if ((is_full || hub->visitor_count >= VISITORS_MOST) && hub->visitor_count)
            hang_up(hub, TAILQ_FIRST(&hub->visitors)); // NOLINT(*.Malloc): hang_up() unlinks it
        else if (is_full)
            shutdown((int)hub->orders->listener, SHUT_RDWR); /* the rest go unwatched */
        struct connection *connection = fd < 0 ? NULL : calloc(1, sizeof *connection);
        if (!connection) {
            if (fd >= 0)
                close(fd);
            return;
        }
        channel_adopt(&connection->channel, fd);
        connection->came_at = pace_now();
        TAILQ_INSERT_TAIL(&hub->visitors, connection, link);
        hub->visitor_count++;
        watch_fd(hub, fd, EPOLLIN | EPOLLOUT | EPOLLET, connection);
        serve(hub, connection);
    }
}

static void send_picture(struct hub *hub, struct connection *visitor)
{
    struct finding finding = table_judge(&hub->table, STALL_LEAST);
    char *text = visitor->caller == CALLER_WANTS_JSON
                     ? journal_json(&hub->journal, &hub->table, finding)
                     : journal_text(&hub->table, finding);
    channel_send_line(&visitor->channel, text ? text : "");
    visitor->is_answered = true;
    free(text);
    serve(hub, visitor);
}

static void see_to_visitors(struct hub *hub)
{
    for (struct connection *visitor = TAILQ_FIRST(&hub->visitors), *next; visitor; visitor = next) {
        uint32_t waited = pace_since(visitor->came_at);
        next = TAILQ_NEXT(visitor, link);
        if (waited >= VISITOR_PATIENCE)
            hang_up(hub, visitor);
        else if (visitor->look && !visitor->is_answered &&
                 (waited >= PICTURE_PATIENCE || table_has_looked(&hub->table, visitor->look)))
            send_picture(hub, visitor);
    }
}

static void take_own_news(struct hub *hub, const void *owner)
{
    struct signalfd_siginfo signal;
    char byte;
    if (owner == &hub->signals) {
        while (read(hub->signals, &signal, sizeof signal) == sizeof signal)
            ending_take_signal(&hub->ending, NULL, SIGTERM);
        return;
    }
    hub->srun_is_gone = true;
    hub->srun_is_done = read((int)hub->orders->lifeline, &byte, 1) == 1;
    epoll_ctl(hub->epoll, EPOLL_CTL_DEL, (int)hub->orders->lifeline, NULL);
}

static void wait_and_serve(struct hub *hub, int wait)
{
    struct epoll_event events[BATCH];
    bool has_callers = false;
    int count = epoll_wait(hub->epoll, events, BATCH, wait);
    for (int i = 0; i < count; i++) {
        void *owner = events[i].data.ptr;
        if (owner == &hub->orders->listener && (events[i].events & EPOLLHUP))
            epoll_ctl(hub->epoll, EPOLL_CTL_DEL, (int)hub->orders->listener, NULL);
        else if (owner == &hub->orders->listener)
            has_callers = true;
        else if (owner == &hub->signals || owner == &hub->orders->lifeline)
            take_own_news(hub, owner);
        else
            serve(hub, owner);
    }
    /* Last, since it may drop a connection that the list above still names. */
    if (has_callers)
        accept_batch(hub);
}

/* Returns how long there is nothing to do. */
static int advance(struct hub *hub)
{
    struct outcome outcome;
    hub->advanced_at = pace_now();
    table_beat(&hub->table);
    see_to_visitors(hub);
    if (ending_advance(&hub->ending) || hub->visitor_count)
        return ENDING_TICK;
    if (!ending_has_begun(&hub->ending) &&
        (referee_advance(&hub->referee, &hub->table, &hub->journal, &outcome) ||
         stall_advance(&hub->stall, &outcome)))
        ending_impose(&hub->ending, &outcome);
    return hub->stall.now.since ? STALL_TICK : IDLE_TICK;
}

/* Whether no task is left that we can reach, or that may still be running out of reach. */
static bool is_over(const struct hub *hub)
{
    const struct table *table = &hub->table;
    if (!table->greeted ||
        (table->greeted < table->count && pace_since(hub->greeted_at) < LATECOMER_PATIENCE))
        return false;
    EACH_TASK (table, task)
        if (task->channel && table_silence(table, task) < LOST_AFTER * SECOND)
            return false;
    return !hub->watcher_count || hub->ending.ends_step || hub->orders->terms.fences ||
           !hub->orders->lifeline;
}

static void finish(struct hub *hub)
{
    if (hub->has_told_retry)
        return;
    hub->has_told_retry = true;
    ending_finish(&hub->ending, hub->srun_is_done);
    retry_client_tell(&hub->retry, hub->orders, &hub->ending.outcome);
}

static void open_hub(struct hub *hub)
{
    struct rlimit files;
    sigset_t cancels;
    prctl(PR_SET_NAME, "ddp-hub");
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    sigemptyset(&cancels);
    sigaddset(&cancels, SIGTERM);
    hub->signals = signalfd(-1, &cancels, SFD_NONBLOCK | SFD_CLOEXEC);
    hub->epoll = epoll_create1(EPOLL_CLOEXEC);
    TAILQ_INIT(&hub->visitors);
    watch_fd(hub, (int)hub->orders->listener, EPOLLIN, &hub->orders->listener);
    /* Beside a task, its watcher knows better whose a signal is. */
    if (!hub->orders->lifeline)
        return;
    watch_fd(hub, hub->signals, EPOLLIN, &hub->signals);
    watch_fd(hub, (int)hub->orders->lifeline, EPOLLIN, &hub->orders->lifeline);
}

void hub_run(const struct watch_orders *orders, const char *events)
{
    static struct hub hub;
    hub = (struct hub){
        .orders = orders,
        .journal = {orders->step, events},
        .stall = {orders, &hub.table, &hub.journal},
        .ending = {orders, &hub.stall},
    };
    open_hub(&hub);
    while (!hub.srun_is_gone && (orders->lifeline || !hub.has_told_retry)) {
        /* Watchers fence when their hub leaves, even those on its own node. */
        if (!retry_client_tend(&hub.retry, orders))
            return;
        /* Each pass is over all tasks, so thousands of messages share one. */
        int wait = pace_since(hub.advanced_at) >= ENDING_TICK ? advance(&hub) : ENDING_TICK;
        if (!hub.has_told_retry && is_over(&hub))
            finish(&hub);
        else
            wait_and_serve(&hub, wait);
    }
    for (int64_t start = pace_now();
         !hub.has_told_retry && hub.watcher_count && pace_since(start) < LAST_NEWS_PATIENCE;)
        wait_and_serve(&hub, ENDING_TICK);
    finish(&hub);
}
