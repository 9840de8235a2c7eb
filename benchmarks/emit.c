/* `emit FINDINGS MILLISECONDS`: works for that long, then reports that many findings in app.py. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        puts("emit 1.0.0");
        return 0;
    }
    long findings = atol(argv[1]);
    clock_t end = clock() + atol(argv[2]) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) {
        for (volatile int spin = 0; spin < 10000; spin++) {}
    }
    putchar('[');
    for (long n = 0; n < findings; n++) {
        printf("%s\n{\"id\": \"repo:change-%ld:openai:model:m%ld\", \"contract\": \"openai:model:m%ld\", "
               "\"change\": \"change-%ld\", \"severity\": \"breaking\", \"effective\": \"2026-05-12\", "
               "\"daysRemaining\": -135, \"evidence\": [", n ? "," : "", n, n, n, n);
        for (int line = 1; line <= 2; line++) {
            printf("%s{\"path\": \"app.py\", \"line\": %d, \"column\": 10, \"snippet\": \"MODEL = 'old'\", "
                   "\"detector\": \"openai.literal.model-gpt\", \"layer\": \"literal\"}", line > 1 ? ", " : "", line);
        }
        fputs("], \"status\": \"open\", \"snoozedUntil\": null, \"fixPr\": null}", stdout);
    }
    puts("]");
    return 1;
}
