/* A stream of bytes, cut into frames and offered to everything that reads a wireup's sockets. */
#include "libcoll/wireup/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_frame(store_table_t *table, const frame_t *frame)
{
    hmac_key_t key = hmac_key("secret", 6);
    handshake_t server = {0}, client = {.challenged = frame->size % 3 == 0};
    if (handshake_serve(&server, &key, frame) == HANDSHAKE_PROVEN ||
        handshake_call(&client, &key, frame) == HANDSHAKE_PROVEN)
        abort();
    store_reply_t reply, decoded;
    if (store_answer(table, frame, &reply) &&
        !store_reply_decode(&(frame_t){STORE_FRAME, sizeof reply, &reply}, &decoded))
        abort();
    char text[ADDRESS_TEXT_BYTES];
    if (store_reply_decode(frame, &reply) && reply.answer == STORE_FOUND)
        contact_describe(&reply.contact, reply.contact.count - 1, text);
}

/* Gives the bytes a right header too, which chance would take long to find. */
static void read_as(store_table_t *table, frame_t frame, const uint8_t *data, size_t size)
{
    frame.body = calloc(1, frame.size);
    memcpy(frame.body, data, size < frame.size ? size : frame.size);
    read_frame(table, &frame);
    free(frame.body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    store_entry_t entries[3] = {{.contact.count = 1}, {.contact.count = size % 2}};
    store_table_t table = {.size = 3, .entries = entries};
    read_as(&table, (frame_t){GREETING_FRAME, sizeof(greeting_t), NULL}, data, size);
    read_as(&table, (frame_t){STORE_FRAME, sizeof(store_request_t), NULL}, data, size);
    read_as(&table, (frame_t){STORE_FRAME, sizeof(store_reply_t), NULL}, data, size);

    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds))
        abort();
    channel_t channel = channel_adopt(fds[0]);
    for (size_t at = 0, piece = 1; at < size && !channel.error; at += piece, piece += 7) {
        if (write(fds[1], data + at, piece < size - at ? piece : size - at) < 0)
            abort();
        for (frame_t frame; channel_receive(&channel, &frame);)
            read_frame(&table, &frame);
    }
    close(fds[1]);
    channel_close(&channel);
    return 0;
}
