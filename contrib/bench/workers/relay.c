/*
 * worker-relay NAME NAME MILLISECONDS: makes two TUN devices, and passes each one's packets to the
 * other after that delay, for kernels without netem. It returns once they exist, and ends with
 * them.
 */
#include "libcoll/base/util.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PACKETS = 512, PACKET_BYTES = 65536 };

typedef struct {
    int device; /* that the packets come from */
    size_t first, end;
    struct {
        double due;
        size_t bytes;
        char data[PACKET_BYTES];
    } packets[PACKETS];
} line_t;

static int create_device(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (device < 0 || ioctl(device, TUNSETIFF, &request) != 0)
        err(1, "cannot create %s", name);
    return device;
}

/* Returns the seconds until the next packet is due. */
static double serve(line_t *line, int target, double delay)
{
    for (; line->end - line->first < PACKETS; line->end++) {
        __typeof__(*line->packets) *packet = &line->packets[line->end % PACKETS];
        ssize_t bytes = read(line->device, packet->data, PACKET_BYTES);
        if (bytes < 0 && errno != EAGAIN)
            exit(0);
        if (bytes < 0)
            break;
        packet->bytes = (size_t)bytes;
        packet->due = clock_seconds() + delay;
    }
    for (; line->first < line->end; line->first++) {
        const __typeof__(*line->packets) *packet = &line->packets[line->first % PACKETS];
        double left = packet->due - clock_seconds();
        if (left > 0)
            return left;
        (void)!write(target, packet->data, packet->bytes); /* A device that is down drops it. */
    }
    return 0.5;
}

int main(int argc, char **argv)
{
    static line_t lines[2];
    double delay = argc == 4 ? strtod(argv[3], NULL) / 1000 : 0;
    if (!(delay > 0 && delay < 0.5))
        errx(2, "usage: worker-relay NAME NAME MILLISECONDS, below 500");
    for (int i = 0; i < 2; i++)
        lines[i].device = create_device(argv[1 + i]);
    /* A wire does not wait for a core. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0)
        warn("busy cores will add to the delay");
    if (daemon(0, 0) != 0)
        err(1, "daemon");
    for (;;) {
        double there = serve(&lines[0], lines[1].device, delay);
        double back = serve(&lines[1], lines[0].device, delay);
        struct pollfd devices[2];
        for (int i = 0; i < 2; i++)
            devices[i] = (struct pollfd){lines[i].device,
                                         lines[i].end - lines[i].first < PACKETS ? POLLIN : 0, 0};
        ppoll(devices, 2, &(struct timespec){0, (long)((there < back ? there : back) * 1e9)}, NULL);
    }
}
