#include "spank/run/retry/crew.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct enrolment {
    struct crew *crew;
    bool failed;
};

static void enrol(const char *name, void *context)
{
    struct enrolment *enrolment = context;
    struct crew *crew = enrolment->crew;
    if (crew->count == crew->size) {
        struct member *more = reallocarray(crew->members, 2 * crew->size + 16, sizeof *more);
        if (!more) {
            enrolment->failed = true;
            return;
        }
        crew->members = more;
        crew->size = 2 * crew->size + 16;
    }
    struct member *member = &crew->members[crew->count++];
    *member = (struct member){0};
    text_copy(member->name, sizeof member->name, name);
}

bool crew_enrol(struct crew *crew, const char *list, struct problem *problem)
{
    struct enrolment enrolment = {crew, false};
    if (!hostlist_each(list, enrol, &enrolment))
        return fail(problem, "'%.200s' is no list of nodes", list);
    return !enrolment.failed || fail(problem, "out of memory");
}

struct member *crew_find(const struct crew *crew, const char *name)
{
    EACH_MEMBER (crew, member)
        if (strcmp(member->name, name) == 0)
            return member;
    return NULL;
}

uint32_t crew_count(const struct crew *crew, enum post post)
{
    uint32_t count = 0;
    EACH_MEMBER (crew, member)
        count += member->post == post;
    return count;
}

bool member_works(const struct member *member)
{
    return member->post == POST_WORKER;
}

char *crew_names(const struct crew *crew, bool (*matches)(const struct member *member))
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    EACH_MEMBER (crew, member)
        if (matches(member))
            fprintf(out, "%s%s", ftell(out) ? "," : "", member->name);
    fclose(out);
    return text;
}

void crew_begin_round(struct crew *crew)
{
    crew->round++;
    EACH_MEMBER (crew, member)
        member->has_worked = member_works(member);
}

void crew_blame(struct crew *crew, struct member *member)
{
    if (member && ++member->blames >= BLAMES_MOST && crew->has_spares)
        member->post = POST_OUT;
}

void crew_lose(struct crew *crew, struct member *member)
{
    if (!member || member->post == POST_NONE || member->post == POST_OUT)
        return;
    member->post = POST_LOST;
    member->lost_in = crew->round;
}

struct member *crew_keep_only(struct crew *crew, const char *list)
{
    struct crew present = {0};
    struct member *worker = NULL;
    if (crew_enrol(&present, list, &(struct problem){""})) {
        EACH_MEMBER (crew, member) {
            if (crew_find(&present, member->name))
                continue;
            if (!worker && member_works(member))
                worker = member;
            member->post = POST_OUT;
        }
    }
    free(present.members);
    return worker;
}

static struct member *next_in_line(const struct crew *crew)
{
    struct member *lost = NULL;
    EACH_MEMBER (crew, member) {
        if (member->post == POST_SPARE)
            return member;
        if (member->post == POST_LOST && member->lost_in < crew->round &&
            (!lost || member->lost_in < lost->lost_in))
            lost = member;
    }
    return lost;
}

bool crew_fill(struct crew *crew)
{
    for (uint32_t count = crew_count(crew, POST_WORKER); count < crew->needed; count++) {
        struct member *member = next_in_line(crew);
        if (!member)
            return false;
        member->post = POST_WORKER;
    }
    return true;
}
