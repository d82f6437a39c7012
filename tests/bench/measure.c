/*
 * measure FILE COMMAND...: runs the command and writes its wall seconds, CPU seconds and peak
 * resident KiB to FILE. Exits as the command did.
 *
 * A child's ru_maxrss starts at the size of the process that forked it, so the benchmark's
 * Python process would add hundreds of megabytes to every figure. This one adds about one.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_CANNOT_MEASURE = 125, EXIT_CANNOT_RUN = 127, EXIT_SIGNAL_BASE = 128 };

static double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double to_seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int write_figures(const char *path, double wall_seconds, const struct rusage *usage)
{
    double cpu_seconds = to_seconds(usage->ru_utime) + to_seconds(usage->ru_stime);
    FILE *file = fopen(path, "w");

    if (!file)
        return -1;
    int written = fprintf(file, "%f %f %ld\n", wall_seconds, cpu_seconds, usage->ru_maxrss);
    return fclose(file) == 0 && written > 0 ? 0 : -1;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void)fputs("usage: measure FILE COMMAND...\n", stderr);
        return EXIT_CANNOT_MEASURE;
    }

    double start = now_seconds();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(EXIT_CANNOT_RUN);
    }

    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 ||
        write_figures(argv[1], now_seconds() - start, &usage) < 0) {
        perror("measure");
        return EXIT_CANNOT_MEASURE;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}
