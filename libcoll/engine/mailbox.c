#include "libcoll/engine/mailbox.h"

#include "libcoll/base/util.h"

#include <stdlib.h>

static struct mail_list *bucket_of(const mailbox_t *box, mail_key_t key)
{
    uint64_t hash = hash_step(key.group, (uint64_t)(uint32_t)key.peer << 32 | (uint32_t)key.tag);
    return &box->buckets[hash & (box->bucket_count - 1)];
}

static void use_buckets(mailbox_t *box, struct mail_list *buckets, size_t count)
{
    box->buckets = buckets;
    box->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        TAILQ_INIT(&buckets[i]);
}

void mailbox_init(mailbox_t *box)
{
    box->count = 0;
    use_buckets(box, box->first_buckets, FIRST_BUCKETS);
}

void mailbox_free(mailbox_t *box)
{
    if (box->buckets != box->first_buckets)
        free(box->buckets);
    mailbox_init(box);
}

static void append(mailbox_t *box, mail_t *mail)
{
    struct mail_list *bucket = bucket_of(box, mail->key);
    TAILQ_INSERT_TAIL(bucket, mail, entry);
}

/* Equal keys share a bucket before and after, so they keep their order. */
static void grow(mailbox_t *box)
{
    size_t count = box->bucket_count;
    struct mail_list *old = box->buckets, *buckets = calloc(4 * count, sizeof *buckets);
    if (!buckets)
        return;
    use_buckets(box, buckets, 4 * count);
    for (size_t i = 0; i < count; i++) {
        for (mail_t *mail = TAILQ_FIRST(&old[i]), *next; mail; mail = next) {
            next = TAILQ_NEXT(mail, entry);
            append(box, mail);
        }
    }
    if (old != box->first_buckets)
        free(old);
}

void mailbox_add(mailbox_t *box, mail_t *mail, mail_key_t key)
{
    if (box->count++ >= box->bucket_count)
        grow(box);
    mail->key = key;
    append(box, mail);
}

void mailbox_remove(mailbox_t *box, mail_t *mail)
{
    struct mail_list *bucket = bucket_of(box, mail->key);
    TAILQ_REMOVE(bucket, mail, entry);
    box->count--;
}

mail_t *mailbox_find(const mailbox_t *box, mail_key_t key)
{
    mail_t *mail = box->count ? TAILQ_FIRST(bucket_of(box, key)) : NULL;
    while (mail &&
           (mail->key.group != key.group || mail->key.peer != key.peer || mail->key.tag != key.tag))
        mail = TAILQ_NEXT(mail, entry);
    return mail;
}
