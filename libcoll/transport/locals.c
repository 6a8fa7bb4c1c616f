#include "libcoll/transport/locals.h"

#include "libcoll/base/error.h"

#include <errno.h>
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
    *card = (locals_card_t){.slot_bytes = (uint32_t)arena_slot_bytes(settings->test_chunk)};
    card->group = hash_step(hash_step(locals_host(), geteuid()), (uint64_t)settings->test_node);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    /* Given no name, the kernel picks a free one. */
    if (listener < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        listen(listener, BACKLOG) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        card->error = errno;
        if (listener >= 0)
            close(listener);
        return -1;
    }
    card->socket_bytes = size;
    memcpy(card->socket, address.sun_path, sizeof card->socket);
    return listener;
}

/* Returns how many ranks are in this rank's group, and the lowest. */
static int survey(const locals_card_t *cards, int rank, int size, int *lowest)
{
    int count = 0;
    *lowest = rank;
    for (int r = size - 1; r >= 0; r--) {
        if (cards[r].group == cards[rank].group) {
            *lowest = r;
            count++;
        }
    }
    return count;
}

/* Returns an errno or 0. */
static int send_file(const locals_card_t *card, int file)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, card->socket, sizeof card->socket);
    int connection = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (connection < 0)
        return errno;
    bool sent = false;
    errno = EACCES; /* of another user's socket */
    if (connect(connection, (struct sockaddr *)&address, card->socket_bytes) == 0 &&
        same_user(connection)) {
        envelope_t envelope;
        struct msghdr *message = envelope_open(&envelope);
        struct cmsghdr *header = CMSG_FIRSTHDR(message);
        *header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &file, sizeof file);
        sent = sendmsg(connection, message, MSG_NOSIGNAL) == 1;
    }
    int error = sent ? 0 : errno;
    close(connection);
    return error;
}

int locals_invite(const locals_card_t *cards, int rank, int size, arena_t *arena)
{
    int lowest, count = survey(cards, rank, size, &lowest), error = 0;
    if (lowest != rank || count < 2)
        return 0;
    size_t page = (size_t)getpagesize(), first = node_region_bytes(count, cards[rank].slot_bytes);
    int file = arena_may_reach(page + first) ? memfd_create("libcoll", MFD_CLOEXEC) : -1;
    if (file < 0)
        return errno;
    if (fchmod(file, S_IRUSR | S_IWUSR) != 0 || ftruncate(file, (off_t)page) != 0) {
        error = errno;
        close(file);
        return error;
    }
    if (!arena_open(arena, file))
        return ENOMEM;
    arena_reserve(arena, first);
    for (int r = rank + 1; r < size; r++) {
        int failed =
            cards[r].group == cards[rank].group && !cards[r].error ? send_file(&cards[r], file) : 0;
        error = error ? error : failed;
    }
    return error;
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

int locals_accept(const locals_card_t *cards, int rank, int size, int listener, arena_t *arena)
{
    int lowest, file = -1;
    survey(cards, rank, size, &lowest);
    arena->slot_bytes = cards[lowest].slot_bytes;
    /* Strangers may have connected first. */
    for (int tries = 0; lowest != rank && file < 0 && tries <= BACKLOG; tries++) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0)
            break;
        file = receive_file(connection, (size_t)getpagesize());
        close(connection);
    }
    if (listener >= 0)
        close(listener);
    return file >= 0 && arena_open(arena, file) ? lowest : lowest == rank ? rank : ~lowest;
}

static const char *cause_of(int error)
{
    switch (error) {
    case 0:
        return "it could not receive or map the memory; check ulimit -n and -v";
    case EFBIG:
        return "the memory counts as a file; raise ulimit -f";
    case ETOOMANYREFS:
        return "this user has more descriptors in flight on that host than ulimit -n allows";
    default:
        return strerror(error);
    }
}

void locals_settle(const locals_card_t *cards, int rank, int size, int *leader_of)
{
    static atomic_bool told; /* on every rank, so that a split with another rank 0 stays quiet */
    for (int r = 0; r < size; r++) {
        if (leader_of[r] >= 0)
            continue;
        int lowest = ~leader_of[r];
        leader_of[r] = r;
        if (!atomic_exchange(&told, true) && rank == 0)
            log_notice("rank %d cannot share memory with rank %d on its host, so their "
                       "collectives are much slower: %s",
                       r, lowest, cause_of(cards[r].error ? cards[r].error : cards[lowest].error));
    }
}
