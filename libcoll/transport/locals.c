#include "libcoll/transport/locals.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, BACKLOG = 128 };

/* One byte that carries a descriptor. */
typedef struct {
    struct msghdr message;
    struct iovec vector;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} envelope_t;

static struct msghdr *envelope_open(envelope_t *envelope)
{
    *envelope = (envelope_t){.vector = {&envelope->byte, 1}};
    envelope->message = (struct msghdr){.msg_iov = &envelope->vector,
                                        .msg_iovlen = 1,
                                        .msg_control = envelope->control,
                                        .msg_controllen = sizeof envelope->control};
    return &envelope->message;
}

static bool same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

uint64_t locals_host(void)
{
    char boot[64] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, boot, sizeof boot) <= 0)
        gethostname(boot, sizeof boot);
    if (file >= 0)
        close(file);
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    return hash_bytes(network.st_ino, boot, sizeof boot);
}

int locals_listen(const settings_t *settings, locals_card_t *card)
{
    *card = (locals_card_t){.slot_bytes = (uint32_t)node_slot_bytes(settings->test_chunk)};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (listener < 0)
        return -1;
    /* Given no name, the kernel picks a free one. */
    if (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        listen(listener, BACKLOG) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        close(listener);
        return -1;
    }
    card->group = hash_step(hash_step(locals_host(), geteuid()), (uint64_t)settings->test_node) | 1;
    card->socket_bytes = size;
    memcpy(card->socket, address.sun_path, sizeof card->socket);
    return listener;
}

/* Returns how many ranks are in this rank's group, and the lowest. */
static int survey(const locals_card_t *cards, int rank, int size, int *lowest)
{
    int count = 0;
    *lowest = rank;
    for (int r = size - 1; cards[rank].group && r >= 0; r--) {
        if (cards[r].group == cards[rank].group) {
            *lowest = r;
            count++;
        }
    }
    return count;
}

static void send_file(const locals_card_t *card, int file)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, card->socket, sizeof card->socket);
    int connection = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (connection < 0)
        return;
    if (connect(connection, (struct sockaddr *)&address, card->socket_bytes) == 0 &&
        same_user(connection)) {
        envelope_t envelope;
        struct msghdr *message = envelope_open(&envelope);
        struct cmsghdr *header = CMSG_FIRSTHDR(message);
        *header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &file, sizeof file);
        sendmsg(connection, message, MSG_NOSIGNAL);
    }
    close(connection);
}

void locals_invite(const locals_card_t *cards, int rank, int size, node_t *node)
{
    int lowest, count = survey(cards, rank, size, &lowest);
    if (lowest != rank || count < 2 ||
        !node_file_may_reach(node_file_bytes(count, cards[rank].slot_bytes)))
        return;
    int file = memfd_create("libcoll", MFD_CLOEXEC);
    if (file < 0)
        return;
    if (fchmod(file, S_IRUSR | S_IWUSR) != 0 ||
        ftruncate(file, (off_t)node_file_bytes(count, cards[rank].slot_bytes)) != 0) {
        close(file);
        return;
    }
    if (!node_map(node, file, count, cards[rank].slot_bytes))
        return;
    for (int r = rank + 1; r < size; r++)
        if (cards[r].group == cards[rank].group)
            send_file(&cards[r], file);
}

static int receive_file(int connection, size_t bytes)
{
    envelope_t envelope;
    struct msghdr *message = envelope_open(&envelope);
    if (!same_user(connection) || recvmsg(connection, message, MSG_CMSG_CLOEXEC) != 1)
        return -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    int file;
    if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof file))
        return -1;
    memcpy(&file, CMSG_DATA(header), sizeof file);
    struct stat about;
    if (fstat(file, &about) == 0 && (size_t)about.st_size == bytes)
        return file;
    close(file);
    return -1;
}

int locals_accept(const locals_card_t *cards, int rank, int size, int listener, node_t *node)
{
    int lowest, count = survey(cards, rank, size, &lowest), file = -1;
    size_t slot_bytes = cards[lowest].slot_bytes;
    /* Strangers may have connected first. */
    for (int tries = 0; lowest != rank && file < 0 && tries <= BACKLOG; tries++) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0)
            break;
        file = receive_file(connection, node_file_bytes(count, slot_bytes));
        close(connection);
    }
    if (listener >= 0)
        close(listener);
    return file >= 0 && node_map(node, file, count, slot_bytes) ? lowest : rank;
}
