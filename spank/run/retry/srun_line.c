#include "spank/run/retry/srun_line.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>

/* Flags that never take the next word, of Slurm 22.05 to 26.05, pyxis and ourselves. */
static const char switches[] =
    " async bcast compress consolidate-segments container-entrypoint container-entrypoint-log"
    " container-mount-home container-readonly container-remap-root container-writable contiguous"
    " ddp ddp-explain debugger-test disable-status exact exclusive external-launcher help hold"
    " immediate interactive kill-on-bad-exit label multi-prog nice no-allocate"
    " no-container-entrypoint no-container-mount-home no-container-remap-root no-kill oom-kill-step"
    " overcommit overlap oversubscribe parsable preserve-env propagate pty quiet quit-on-interrupt"
    " reboot resv-ports send-libs spread-job spread-segments stepmgr test-only unbuffered usage"
    " use-min-nodes verbose version wait-for-children whole x11 ";
#define SHORT_SWITCHES "EHOQVXZhlsuv"
#define SHORT_OPTIONALS "IKk"

struct flag {
    char letter, name[32];
    const char *value;
    int length; /* in words; 0 at the end of the flags */
};

static bool is_switch(const char *name)
{
    char word[40] = "";
    /* These are whole names that also start a switch's. */
    if (strcmp(name, "container") == 0 || strcmp(name, "wait") == 0)
        return false;
    text_append(word, sizeof word, " %s", name);
    return strstr(switches, word);
}

static struct flag read_flag(char *const *words)
{
    const char *word = *words;
    struct flag flag = {.value = "", .length = 1};
    bool takes_next;
    if (!word || word[0] != '-' || !word[1] || strcmp(word, "--") == 0)
        return (struct flag){0};
    if (word[1] == '-') {
        size_t length = strcspn(word += 2, "=");
        text_trim(flag.name, sizeof flag.name, word, length);
        flag.value = word + length + (word[length] == '=');
        takes_next = !word[length] && !is_switch(flag.name);
    } else {
        word += 1 + strspn(word + 1, SHORT_SWITCHES);
        flag.letter = *word;
        flag.value = word + (*word != '\0');
        takes_next = *word && !*flag.value && !strchr(SHORT_OPTIONALS, *word);
    }
    /* Before another flag, it is a switch of some plugin that we do not know. */
    if (takes_next && words[1] && (words[1][0] != '-' || !words[1][1]))
        flag.value = words[flag.length++];
    return flag;
}

/* srun takes any abbreviation that is unique, which is from `shortest` letters on. */
static bool is(const struct flag *flag, char letter, const char *name, size_t shortest)
{
    return flag->letter ? flag->letter == letter
                        : strlen(flag->name) >= shortest && text_starts_with(name, flag->name);
}

static bool is_colon(const char *word)
{
    return strcmp(word, ":") == 0;
}

static void take_flag(struct srun_line *line, const struct flag *flag)
{
    if (is(flag, 0, "jobid", 4))
        line->job = flag->value;
    else if (is(flag, 'N', "nodes", 5))
        line->nodes = flag->value;
    else if (is(flag, 'n', "ntasks", 6))
        line->tasks = flag->value;
    else if (is(flag, 0, "ntasks-per-node", 12) || is(flag, 0, "tasks-per-node", 5))
        line->tasks_per_node = flag->value;
    else if (is(flag, 'G', "gpus", 4))
        line->gpus = flag->value;
    else if (is(flag, 'w', "nodelist", 5))
        line->wanted = flag->value;
    else if (is(flag, 'x', "exclude", 6))
        line->excluded = flag->value;
    else if (is(flag, 0, "ddp", 3))
        line->ddp = flag->value;
    else if (is(flag, 0, "exclusive", 6) || is(flag, 0, "exact", 3))
        line->shares_nodes = true;
    else if (is(flag, 'r', "relative", 3))
        line->fixed_by = "--relative";
    else if (is(flag, 'F', "nodefile", 5))
        line->fixed_by = "--nodefile";
    else if (is(flag, 'm', "distribution", 4) && strcasestr(flag->value, "arbitrary"))
        line->fixed_by = "--distribution=arbitrary";
    else if (is(flag, 0, "het-group", 3) || is(flag, 0, "pack-group", 3))
        line->fixed_by = "a heterogeneous step";
}

void srun_line_read(struct srun_line *line, char *const *words)
{
    *line = (struct srun_line){.words = words++};
    for (struct flag flag; (flag = read_flag(words)).length; words += flag.length)
        take_flag(line, &flag);
    line->program = words[*words && strcmp(*words, "--") == 0];
    if ((line->wanted && strchr(line->wanted, '/')) ||
        (line->excluded && strchr(line->excluded, '/')))
        line->fixed_by = "a file of node names";
    for (; *words; words++) {
        line->has_ddp_run |= strstr(*words, "ddp-run") != NULL;
        if (is_colon(*words))
            line->fixed_by = "a heterogeneous step";
    }
}

struct draft {
    char *text;
    size_t size;
    bool failed;
};

static void add(struct draft *draft, const char *word)
{
    draft->failed |= argz_add(&draft->text, &draft->size, word) != 0;
}

static void add_number(struct draft *draft, const char *flag, uint32_t number)
{
    char word[32] = "";
    text_append(word, sizeof word, "%s=%u", flag, number);
    add(draft, word);
}

/* Of two flags with one name, srun takes the later. */
static void add_changes(struct draft *draft, const struct srun_changes *changes)
{
    if (changes->node_list) {
        add(draft, "--nodelist");
        add(draft, changes->node_list);
        add_number(draft, "--nodes", changes->nodes);
    }
    if (changes->node_list && changes->tasks)
        add_number(draft, "--ntasks", changes->tasks);
    if (changes->gpus_per_node) {
        add(draft, "--gpus-per-node");
        add(draft, changes->gpus_per_node);
    } else if (changes->node_list && changes->gpus && *changes->gpus) {
        add(draft, "--gpus");
        add(draft, changes->gpus);
    }
    if (changes->spares_survivors)
        add(draft, "--kill-on-bad-exit=0");
    if (changes->appends)
        add(draft, "--open-mode=append");
    if (changes->overlaps)
        add(draft, "--overlap");
}

/* Returns the words after it. */
static char *const *add_component(struct draft *draft, char *const *words,
                                  const struct srun_changes *changes)
{
    for (struct flag flag; (flag = read_flag(words)).length; words += flag.length) {
        if (changes->gpus_per_node && is(&flag, 'G', "gpus", 4))
            continue;
        /* srun refuses it beside --overlap. What remains of its meaning is --exact. */
        add(draft, changes->overlaps && is(&flag, 0, "exclusive", 6) ? "--exact" : *words);
        if (flag.length > 1)
            add(draft, words[1]);
    }
    add_changes(draft, changes);
    while (*words) {
        add(draft, *words);
        if (is_colon(*words++))
            break;
    }
    return words;
}

char **srun_line_write(const struct srun_line *line, const struct srun_changes *changes)
{
    struct draft draft = {0};
    char *const *words = line->words;
    add(&draft, *words++);
    while (*words)
        words = add_component(&draft, words, changes);
    size_t slots = argz_count(draft.text, draft.size) + 1;
    char **array = draft.failed ? NULL : malloc(slots * sizeof *array + draft.size);
    if (array)
        argz_extract(memcpy(array + slots, draft.text, draft.size), draft.size, array);
    free(draft.text);
    return array;
}
