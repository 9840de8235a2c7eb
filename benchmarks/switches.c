/* A linter with 200 switches, which works for 50 ms whichever of them it is given. */
#include <stdio.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("switches 1.0.0");
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        puts("Usage: switches [OPTIONS] FILE\n\nOptions:");
        for (int number = 0; number < 200; number++) printf("  --rule-%d  Check that too\n", number);
        return 0;
    }
    clock_t end = clock() + CLOCKS_PER_SEC / 20;
    while (clock() < end) {
        for (volatile int spin = 0; spin < 10000; spin++) {}
    }
    printf("%s:1: a finding\n", argv[argc - 1]);
    return 0;
}
