/* Finds the oldest entry with a key in constant time. Entries lie in their owners' memory. Pure. */
#ifndef COLL_ENGINE_MAILBOX_H
#define COLL_ENGINE_MAILBOX_H

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct {
    uint64_t group;
    int32_t peer, tag;
} mail_key_t;

typedef struct mail {
    TAILQ_ENTRY(mail) entry;
    mail_key_t key;
} mail_t;

TAILQ_HEAD(mail_list, mail);

enum { FIRST_BUCKETS = 64 };

typedef struct {
    struct mail_list *buckets;
    size_t bucket_count, count;
    struct mail_list first_buckets[FIRST_BUCKETS];
} mailbox_t;

void mailbox_init(mailbox_t *box);
void mailbox_free(mailbox_t *box);

/* Cannot fail: where memory runs out, it only gets slower. */
void mailbox_add(mailbox_t *box, mail_t *mail, mail_key_t key);
void mailbox_remove(mailbox_t *box, mail_t *mail);
mail_t *mailbox_find(const mailbox_t *box, mail_key_t key);

#endif
