/* What a task under ddp-run reads: the meeting file, and Slurm's variables. */
#include "spank/run/meeting_file.h"
#include "spank/step/survey.h"
#include "tests/fuzz/ddp_fuzz.h"

static const char *get(void *lines, const char *name)
{
    for (char **line = lines; *line; line++)
        if (text_starts_with(*line, name) && (*line)[strlen(name)] == '=')
            return *line + strlen(name) + 1;
    return NULL;
}

static void fuzz_lines(int count, char **lines)
{
    char text[2 * LINE_SIZE] = "", *variables[17] = {0};
    for (int i = 0; i < count; i++) {
        text_append(text, sizeof text, "%s%s", i ? "\n" : "", lines[i]);
        variables[i] = lines[i];
    }
    struct invitation invitation;
    if (invitation_parse(text, &invitation))
        assert(strlen(invitation.ticket.token) == TOKEN_SIZE - 1);
    struct report report;
    if (survey_task(&report, &(struct environment){.get = get, .context = variables},
                    &(struct options){0}, &site_defaults))
        assert(report.local_rank < report.tasks && report.tasks <= report.world_size &&
               report.visible_gpus <= report.gpus);
}
