#include "spank/run/meeting.h"

#include "spank/base/clock.h"
#include "spank/exchange/client.h"
#include "spank/exchange/server.h"
#include "spank/run/meeting_file.h"
#include "spank/run/watching.h"
#include "spank/step/ledger.h"
#include "spank/step/pyxis.h"
#include "spank/step/survey.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOK_INTERVAL = 200,
    /* How long rank 0 stays to give the verdict to tasks that are slow to ask for it. */
    LINGER = 30 * SECOND,
    /* The same, when some task is known not to get through. */
    SHORT_LINGER = 2 * SECOND,
};

static const int fatal_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

/* Global for the signal handler. */
static struct meeting_file file;

/* Where the answer keeps its places. */
static char room[ANSWER_SIZE];

static const char *variable_or_empty(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static void leave_no_file(int number)
{
    unlink(file.path);
    signal(number, SIG_DFL);
    raise(number);
}

/* Signals that are ignored stay so, for the program too. Exec resets the rest. */
static void remove_file_on_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (signal(fatal_signals[i], leave_no_file) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
}

/* Serves until every task has the verdict. */
static void serve_verdict(struct server *server, struct roster *roster, uint32_t guests,
                          int64_t deadline)
{
    struct invitation current = {0};
    for (int64_t look = 0; roster_verdict(roster) == VERDICT_PENDING;) {
        server_step(server, LOOK_INTERVAL);
        if (clock_now() < look)
            continue;
        look = clock_now() + LOOK_INTERVAL;
        if (meeting_file_read(&file, &current) && *current.complaint.text)
            roster_fail(roster, "%s", current.complaint.text);
    }
    /* Before any task goes on, since its next command may be another ddp-run. After a failure,
     * tasks that are late still need the file to learn of it. */
    if (roster_verdict(roster) == VERDICT_AGREED)
        unlink(file.path);
    bool timed_out = roster_verdict(roster) == VERDICT_FAILED && clock_now() >= deadline;
    int64_t end = clock_now() + (*current.complaint.text || timed_out ? SHORT_LINGER : LINGER);
    while (server_told(server) < guests && clock_now() < end)
        server_step(server, LOOK_INTERVAL);
}

static void write_addresses(struct invitation *invitation, const struct report *report,
                            const char *srun)
{
    struct report plain = {0};
    if (*report->net)
        text_copy(invitation->named_address, INET6_ADDRSTRLEN, report->endpoint.address);
    if (survey_network(&plain, srun) && !plain.beside_server)
        text_copy(invitation->address, INET6_ADDRSTRLEN, plain.endpoint.address);
}

static bool invite(const struct meeting *meeting, const struct report *report,
                   struct roster *roster, const struct ticket *issued, const char *srun,
                   struct problem *problem)
{
    struct invitation invitation = {.ticket = *issued};
    struct ticket *ticket = &invitation.ticket;
    write_addresses(&invitation, report, srun);
    int listener = ports_listen(0, 0, &ticket->port, problem);
    if (listener < 0)
        return false;
    char cure[LINE_SIZE / 2] = "";
    text_append(
        cure, sizeof cure,
        "Check that every task runs ddp-run and sees %s; if it is only slow, raise --timeout",
        file.folder);
    struct server_config config = {
        .listener = listener, .ticket = ticket, .roster = roster, .log = stderr, .slow_cure = cure};
    int64_t deadline = clock_now() + (int64_t)meeting->timeout * SECOND;
    struct server *server = server_create(&config, problem);
    remove_file_on_signals();
    bool invited = server && meeting_file_create(&file, &invitation, problem);
    if (invited)
        serve_verdict(server, roster, report->world_size - 1, deadline);
    if (roster_verdict(roster) != VERDICT_AGREED)
        unlink(file.path);
    server_destroy(server);
    close(listener);
    return invited;
}

/* Beyond the roster's end. */
static void keep_places(struct answer *answer)
{
    text_copy(room, PLACES_SIZE, answer->node_places ? answer->node_places : "");
    text_copy(room + PLACES_SIZE, PLACES_SIZE, answer->task_places ? answer->task_places : "");
    answer->node_places = room;
    answer->task_places = room + PLACES_SIZE;
}

static bool host(const struct meeting *meeting, struct report *report, const char *srun,
                 struct answer *answer, struct problem *problem)
{
    struct ticket ticket = {.version = EXCHANGE_VERSION, .timeout = meeting->timeout};
    if (!text_random(ticket.token, sizeof ticket.token, problem))
        return false;
    watching_prepare(&ticket.terms, &meeting->options);
    if (!*report->problem.text && survey_network(report, srun))
        survey_ports(report, watching_hold());
    struct roster *roster =
        roster_create(&(struct roster_config){stderr, meeting->options.explain, NULL}, problem);
    if (!roster)
        return false;
    roster_take(roster, &(struct request){.kind = REQUEST_REPORT,
                                          .report = *report,
                                          .node_list = variable_or_empty("SLURM_STEP_NODELIST")});
    bool met = report->world_size == 1 || invite(meeting, report, roster, &ticket, srun, problem);
    roster_answer(roster, 0, answer);
    keep_places(answer);
    watching_enlist(&ticket, "127.0.0.1", report, answer);
    roster_destroy(roster);
    return met;
}

static bool await_invitation(const struct meeting *meeting, struct invitation *invitation,
                             struct problem *problem)
{
    for (int64_t start = clock_now(); !meeting_file_read(&file, invitation);) {
        int64_t waited = clock_now() - start;
        if (waited > (int64_t)meeting->timeout * SECOND)
            return fail(problem,
                        "rank 0 has not written %s after %u s. Check that it runs ddp-run too, "
                        "and give --meeting-dir a folder that all nodes share",
                        file.path, meeting->timeout);
        poll(NULL, 0, waited < 2 * (int64_t)SECOND ? 10 : LOOK_INTERVAL);
    }
    return true;
}

static bool call_on_host(const struct invitation *invitation, struct report report,
                         const char *srun, struct answer *answer, struct problem *problem)
{
    const char *address = *invitation->address ? invitation->address : srun;
    /* A node that lacks the named network says so over the one that it has. */
    if (!*report.problem.text && survey_network(&report, address) && *invitation->named_address &&
        network_is_ipv6(invitation->named_address) == network_is_ipv6(report.endpoint.address) &&
        !network_is_loopback(invitation->named_address))
        address = invitation->named_address;
    /* Rank 0's own node is no witness to its address, which may be a guess. */
    report.beside_server |= report.first_rank == 0;
    ports_release(watching_hold()); /* of a call on an earlier invitation */
    if (!*report.problem.text)
        survey_ports(&report, watching_hold());
    struct problem cause;
    if (!client_ask(address, &invitation->ticket, &report, "", answer, room, &cause))
        return fail(problem,
                    "%s cannot reach rank 0: %s. Name a network that is open between the "
                    "nodes with --ddp-net",
                    report.node, cause.text);
    watching_enlist(&invitation->ticket, address, &report, answer);
    return true;
}

static bool visit(const struct meeting *meeting, const struct report *report, const char *srun,
                  struct answer *answer, struct problem *problem)
{
    struct invitation invitation, newer;
    if (!await_invitation(meeting, &invitation, problem))
        return false;
    while (!call_on_host(&invitation, *report, srun, answer, problem)) {
        /* The file may have been left by an earlier cluster with the same name and job ids. */
        if (!meeting_file_read(&file, &newer) ||
            strcmp(newer.ticket.token, invitation.ticket.token) == 0) {
            meeting_file_complain(&file, problem);
            return false;
        }
        invitation = newer;
    }
    return true;
}

bool meeting_attend(const struct meeting *meeting, struct problem *problem)
{
    const char *srun = variable_or_empty("SLURM_SRUN_COMM_HOST");
    struct report report;
    struct answer answer;
    ledger_undo(&environment_own);
    pyxis_undo(&environment_own, &(struct before_pyxis){0});
    if (!survey_task(&report, &environment_own, &meeting->options, &site_defaults))
        return fail(problem, "%s", report.problem.text);
    if (report.world_size > 1 && !meeting_file_locate(&file, meeting->folder, report.step, problem))
        return false;
    survey_command(&report, &environment_own, meeting->command_length, meeting->command);
    report.own_name = own_name_resolve();
    if (report.rank == 0 ? !host(meeting, &report, srun, &answer, problem)
                         : !visit(meeting, &report, srun, &answer, problem))
        return false;
    *problem->text = '\0';
    survey_names(&report, &answer);
    return answer.verdict == VERDICT_AGREED &&
           environment_apply(&environment_own, &report, &answer, problem);
}
