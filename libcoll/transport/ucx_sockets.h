/* UCX's TCP connections, which it gives no handle to. */
#ifndef COLL_TRANSPORT_UCX_SOCKETS_H
#define COLL_TRANSPORT_UCX_SOCKETS_H

/*
 * Even in a forced close UCX says goodbye, and spins until the socket has room for that: for good,
 * if the peer is stopped or cut off. This makes such sends fail, on all sockets beneath a worker's
 * event descriptor. No message may be half sent, or UCX would complete it twice.
 */
void ucx_shut_full_sockets(int event_file);

#endif
