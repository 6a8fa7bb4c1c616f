#include "libcoll/judge/words.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_RANGES = 12 };

#define CHECK_NETWORK \
    " Check the network and firewalls, or choose another network with --ddp-net or COLL_NET."

/*
 * %c and %w are the culprit and the witness, %C and %W the calls that they wait in, %E the
 * culprit's call on another communicator, %a what it has not done, %p its process, %d the detail.
 */
static const char *const phrases[CAUSES] = {
    [CAUSE_OWN] = "%c: %d",
    [CAUSE_DIED] = "%c has died, or exited without coll_finalize. See its output, and whether it "
                   "ran out of memory.",
    [CAUSE_LEFT] = "%c left this one.",
    [CAUSE_LEFT_OUT] = "%c was left out by coll_shrink, which ends the old world.",
    [CAUSE_NOT_JOINED] =
        "%c has not joined: it never started, is stuck or failed before this call, "
        "or cannot reach the others. See its output; if it is only slow, raise "
        "COLL_TIMEOUT.",
    [CAUSE_REFUSES] = "%c has died or given up while the ranks were joining: see its output. If it "
                      "still runs, it cannot be reached from %w%d: the link between them is "
                      "cut." CHECK_NETWORK,
    [CAUSE_STOPPED] = "%c is stopped: its host answers, but the process does not. Look for a stop "
                      "signal, a debugger, or a node that is out of memory.",
    [CAUSE_SILENT] = "%c cannot be reached from %w%d: the link between them is cut, or a node has "
                     "gone silent." CHECK_NETWORK,
    [CAUSE_CUT] = "%c cannot be reached from %w%d: the link between them is cut." CHECK_NETWORK,
    [CAUSE_UCX] = "%c cannot be reached from %w%d, though no rank has died: the link between them "
                  "is cut. Check that network, or choose another with COLL_NET or UCX_NET_DEVICES.",
    [CAUSE_NO_DATA] = "all ranks have arrived and answer, but no data moves between %w and %c, "
                      "among others: some link that UCX uses is cut, or drops large packets. Check "
                      "that network and its MTUs, or choose another with COLL_NET or "
                      "UCX_NET_DEVICES.",
    [CAUSE_STARVED] = "%c is out of descriptors, so no connection to it can be made. Raise ulimit "
                      "-n, or look for a leak.",
    [CAUSE_ABSENT] =
        "%c %a: it is busy or stuck in its own code. Inspect its process, %p; if it is "
        "only slow, raise COLL_TIMEOUT.",
    [CAUSE_BUSY] =
        "%c %a, though it makes other calls. Check the peer and the tag, and the threads "
        "of its process, %p.",
    [CAUSE_ELSEWHERE] =
        "%c %a: it waits on another communicator, in %E. See its own error, and use "
        "communicators in the same order on all ranks.",
    [CAUSE_CROSSED] = "deadlock: %c waits on another communicator, in %E, while %w waits on this "
                      "one, in %W. Use communicators in the same order on all ranks.",
    [CAUSE_DEADLOCK] = "deadlock: %c waits in %C, while %w waits in %W. Pair each send with a "
                       "receive, or use coll_isend.",
    [CAUSE_BACKLOG] = "%c waits in %C, because %w has no room for more of its messages that no "
                      "receive matches, and waits in %W. Receive them first, or use coll_isend.",
};

static const char LONE_DEADLOCK[] =
    "deadlock: %c waits in %C. Pair each send with a receive, or use coll_isend.";

static const char SUBGROUP_DEADLOCK[] =
    "deadlock: %c waits in %C, while %w waits in %W. All members must call coll_subgroup, with the "
    "same lists in the same order.";

typedef struct {
    const finding_t *finding;
    const roll_t *roll;
    bool split; /* ranks are those of a split, and roll->scratch has their world ranks */
    char *text;
} page_t;

typedef bool chosen_t(const page_t *page, int rank, int like);

#define add(page, ...) error_append((page)->text, ERROR_TEXT_BYTES, __VA_ARGS__)

static int number_of(const page_t *page, int rank)
{
    return page->split ? page->roll->records[rank].rank : rank;
}

/* "rank 2 (n2)", or for a split "rank 1 (n2, world rank 2)". */
static void add_rank(const page_t *page, int rank)
{
    const char *host = rank < 0 ? "" : page->roll->members[rank].host;
    if (rank < 0)
        add(page, "a rank");
    else if (page->split && number_of(page, rank) >= 0)
        add(page, "rank %d (%.*s, world rank %d)", number_of(page, rank), HOST_BYTES, host, rank);
    else if (host[0])
        add(page, "rank %d (%.*s)", rank, HOST_BYTES, host);
    else
        add(page, "rank %d", rank);
}

static bool is_listed(const page_t *page, chosen_t *chosen, int number, int like)
{
    int rank = page->split ? page->roll->scratch[number] : number;
    return rank >= 0 && chosen(page, rank, like);
}

/* Such as "0-2,5" between two phrases, if there are at least `least`. A long list is shortened. */
static void add_ranks(const page_t *page, const char *before, chosen_t *chosen, int like, int least,
                      const char *after)
{
    int size = page->roll->size, count = 0, ranges = 0;
    for (int number = 0; number < size; number++)
        count += is_listed(page, chosen, number, like);
    if (count < least)
        return;
    add(page, "%s", before);
    for (int number = 0; number < size && ranges < MOST_RANGES; number++) {
        if (!is_listed(page, chosen, number, like))
            continue;
        int first = number;
        while (number + 1 < size && is_listed(page, chosen, number + 1, like))
            number++;
        count -= number - first + 1;
        add(page, "%s%d", ranges++ ? "," : "", first);
        if (number > first)
            add(page, "-%d", number);
    }
    if (count)
        add(page, " and %d more", count);
    add(page, "%s", after);
}

static void add_wait(const page_t *page, const waiting_t *wait)
{
    char call[SIGNATURE_TEXT_BYTES];
    add(page, "%s", wait->kind == WAIT_SETUP ? "coll_init" : signature_describe(&wait->call, call));
    if (wait->kind == WAIT_COLLECTIVE)
        add(page, ", call %" PRIu64, wait->number);
    if (wait->kind == WAIT_MESSAGE && wait->tag != SUBGROUP_TAG)
        add(page, " with tag %d", wait->tag);
}

static void add_omission(const page_t *page)
{
    const finding_t *finding = page->finding;
    const record_t *waiter = &page->roll->records[finding->witness];
    add(page, "%s",
        waiter->wait.kind == WAIT_MESSAGE ? "has not answered"
        : has_arrived(&page->roll->records[finding->culprit], waiter)
            ? "has arrived, but does nothing"
            : "has not arrived");
    if (finding->witness != finding->waiter) {
        add(page, " (rank %d waits for it in ", number_of(page, finding->witness));
        add_wait(page, &waiter->wait);
        add(page, ")");
    }
}

static void add_phrase(const page_t *page, const char *phrase, const char *detail)
{
    const finding_t *finding = page->finding;
    const record_t *records = page->roll->records;
    for (const char *mark; (mark = strchr(phrase, '%')); phrase = mark + 2) {
        add(page, "%.*s", (int)(mark - phrase), phrase);
        int rank = mark[1] == 'w' || mark[1] == 'W' ? finding->witness : finding->culprit;
        if (mark[1] == 'c' || mark[1] == 'w')
            add_rank(page, rank);
        else if (mark[1] == 'p')
            add(page, "%d", page->roll->members[rank].pid);
        else if (mark[1] == 'd' && detail)
            add(page, finding->cause == CAUSE_OWN ? "%s" : " (%s)", detail);
        else if (mark[1] == 'a' && records)
            add_omission(page);
        else if (mark[1] != 'd' && records)
            add_wait(page, mark[1] == 'E' ? &records[rank].elsewhere : &records[rank].wait);
    }
    add(page, "%s", phrase);
}

static bool came(const page_t *page, int rank, int waiter)
{
    const record_t *records = page->roll->records;
    return records[rank].rank >= 0 && has_arrived(&records[rank], &records[waiter]);
}

static bool stayed_away(const page_t *page, int rank, int like)
{
    (void)like;
    return page->roll->records[rank].absent;
}

static bool gave_no_answer(const page_t *page, int rank, int like)
{
    (void)like;
    return is_unresponsive(&page->roll->records[rank]);
}

static bool was_hidden(const page_t *page, int rank, int like)
{
    (void)like;
    return page->roll->records[rank].presence == PRESENCE_HIDDEN;
}

/* Which call has waited, and who had come. */
static void add_scene(const page_t *page)
{
    int rank = page->finding->waiter;
    const record_t *waiter = &page->roll->records[rank];
    if (waits(waiter)) {
        add(page, " Waited %.1f s in ", waiter->idle);
        add_wait(page, &waiter->wait);
        if (waiter->wait.kind == WAIT_MESSAGE)
            add(page, ", on rank %d", number_of(page, rank));
        add(page, ".");
        if (waiter->wait.kind != WAIT_MESSAGE)
            add_ranks(page, " Arrived: ", came, rank, 1, ".");
    }
    add_ranks(page, " Absent: ", stayed_away, 0, 2, ".");
    add_ranks(page, " No answer: ", gave_no_answer, 0, 2, ".");
    add_ranks(page, " Could not be asked: ", was_hidden, 0, 1, ".");
}

/* Appends the words of `mine` that `theirs` lacks. */
static void add_own_words(const page_t *page, const char *mine, const char *theirs)
{
    char words[SETTING_BYTES + 1] = "", *rest;
    memcpy(words, mine, SETTING_BYTES);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        size_t length = strlen(word), others = strnlen(theirs, SETTING_BYTES);
        const char *found = memmem(theirs, others, word, length);
        if (!found || (found + length < theirs + others && found[length] != ' '))
            add(page, " %s", word);
    }
}

static bool agrees(const page_t *page, int rank, int like)
{
    return judge_alike(page->roll, page->finding->cause, rank, like);
}

static void add_parties(const page_t *page)
{
    const roll_t *roll = page->roll;
    int ranks[2] = {page->finding->culprit, page->finding->witness};
    for (int i = 0; i < 2 && ranks[0] >= 0; i++) {
        char call[SIGNATURE_TEXT_BYTES];
        add(page, "%s", i ? ", but " : ": ");
        add_rank(page, ranks[i]);
        if (page->finding->cause == CAUSE_MISMATCH) {
            add(page, " called %s", signature_describe(&roll->records[ranks[i]].quoted, call));
        } else {
            add(page, " has");
            add_own_words(page, roll->settings[ranks[i]], roll->settings[ranks[1 - i]]);
        }
        add_ranks(page, " (ranks ", agrees, ranks[i], 2, " alike)");
    }
}

static void add_mismatch(const page_t *page)
{
    if (page->finding->culprit < 0)
        add(page, "the ranks disagree in a call before call %" PRIu64 ", too long ago to show it",
            page->finding->number + 1);
    else
        add(page, "the ranks disagree at call %" PRIu64, page->finding->number);
    add_parties(page);
    add(page, ". All ranks must make the same calls in the same order.");
}

static bool number_as_split(const roll_t *roll)
{
    bool split = false;
    memset(roll->scratch, -1, (size_t)roll->size * sizeof(int));
    for (int rank = 0; rank < roll->size; rank++) {
        const record_t *record = &roll->records[rank];
        if (answered(record) && record->rank >= 0) {
            roll->scratch[record->rank] = rank;
            split |= record->split;
        }
    }
    return split;
}

static const char *phrase_for(const finding_t *finding, const record_t *records)
{
    if (finding->cause != CAUSE_DEADLOCK)
        return phrases[finding->cause];
    if (finding->witness < 0 || finding->witness == finding->culprit)
        return LONE_DEADLOCK;
    return records && records[finding->culprit].wait.tag == SUBGROUP_TAG ? SUBGROUP_DEADLOCK
                                                                         : phrases[CAUSE_DEADLOCK];
}

verdict_t words_for(const finding_t *finding, const roll_t *roll, const char *detail)
{
    verdict_t verdict = {.finding = *finding};
    page_t page = {finding, roll, finding->group && roll->records && number_as_split(roll),
                   verdict.text};
    if (finding->cause == CAUSE_MISMATCH) {
        if (roll->records)
            add_mismatch(&page);
    } else if (finding->cause == CAUSE_SETTINGS) {
        add(&page, "the ranks' settings differ");
        add_parties(&page);
        add(&page, ". Give all ranks the same libcoll and the same values.");
    } else {
        add_phrase(&page, phrase_for(finding, roll->records), detail);
    }
    if (finding->waiter >= 0 && roll->records)
        add_scene(&page);
    return verdict;
}

verdict_t words_for_member(const finding_t *finding, const roll_t *roll, int rank,
                           const char *detail)
{
    verdict_t verdict = {.finding = *finding};
    add(&verdict, "rank %d (%.*s, world rank %d): %s", rank, HOST_BYTES,
        roll->members[finding->culprit].host, finding->culprit, detail);
    return verdict;
}

void words_add_earlier(verdict_t *verdict, const char *earlier)
{
    verdict_t both = {.finding = verdict->finding};
    add(&both, "%s" THEN_HERE "%s", earlier, verdict->text);
    *verdict = both;
}
