/* Joins stdin and stdout to a TCP port on loopback. It is how a request gets into a container that has no
 * network, whose image may hold no shell and no C library.
 *
 * stdin opens with the port's two bytes, the high one first. Once connected, it prints "+".
 * `python -m testkit.relay` compiles this into relay.toml. */

#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, SOCKET = 41, CONNECT = 42, EXIT = 60, PPOLL = 271 };

static long call(long number, long a, long b, long c) {
    register long d __asm__("r10") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(d) : "rcx", "r11", "memory");
    return number;
}
#else
enum { READ = 63, WRITE = 64, PPOLL = 73, EXIT = 93, SOCKET = 198, CONNECT = 203 };

static long call(long number, long a, long b, long c) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#endif

enum { AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, POLLIN = 1 };

static unsigned char ipv4[16] = {AF_INET, [4] = 127, [7] = 1}, ipv6[28] = {AF_INET6, [23] = 1};
static char buffer[65536];

static int connect_to(unsigned char *address, long size) {
    address[2] = buffer[0];
    address[3] = buffer[1];
    long server = call(SOCKET, address[0], SOCK_STREAM, 0);
    return call(CONNECT, server, (long)address, size) == 0 ? server : -1;
}

/* Ends the program once `from` has ended. */
static void copy(int from, int to) {
    long size = call(READ, from, (long)buffer, sizeof buffer);
    if (size <= 0) call(EXIT, 0, 0, 0);
    for (long sent = 0, more; sent < size; sent += more) {
        more = call(WRITE, to, (long)(buffer + sent), size - sent);
        if (more <= 0) return;
    }
}

void _start(void) {
    call(READ, 0, (long)buffer, 1);
    call(READ, 0, (long)(buffer + 1), 1);
    int server = connect_to(ipv4, sizeof ipv4);
    if (server < 0) server = connect_to(ipv6, sizeof ipv6);
    if (server < 0) call(EXIT, 1, 0, 0);
    call(WRITE, 1, (long)"+", 1);
    struct { int descriptor; short wanted, happened; } ends[2] = {{server, POLLIN, 0}, {0, POLLIN, 0}};
    for (;;) {
        call(PPOLL, (long)ends, 2, 0);
        if (ends[0].happened) copy(server, 1);
        else if (ends[1].happened) copy(0, server);
    }
}
