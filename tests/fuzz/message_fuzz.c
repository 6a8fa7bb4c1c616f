/* Each line as a ticket, an answer and a request, and then all that srun does with requests. */
#include "spank/base/ports.h"
#include "spank/step/roster.h"
#include "tests/fuzz/ddp_fuzz.h"

static void fuzz_lines(int count, char **lines)
{
    struct problem problem;
    FILE *log = fopen("/dev/null", "w");
    struct roster *roster = roster_create(&(struct roster_config){log, true, NULL}, &problem);
    for (int i = 0; i < count; i++) {
        struct ticket ticket;
        struct answer answer;
        struct request request;
        if (ticket_read(lines[i], &ticket))
            assert(ticket.port >= PORT_LOWEST &&
                   (!ticket.options.port || ticket.options.port >= PORT_LOWEST));
        answer_read(lines[i], &answer);
        request_read(lines[i], "0123456789abcdef0123456789abcdef", &request);
        roster_take(roster, &request);
        roster_answer(roster, request.report.first_rank, &answer);
    }
    char names[256];
    roster_absent(roster, names, sizeof names);
    roster_destroy(roster);
    fclose(log);
}
