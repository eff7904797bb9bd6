#include "base/file.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool kiln__read_file(kiln__text *text, const char *path, size_t most_bytes)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO with no writer must not hang the caller */
    if (file < 0) return false;
    fcntl(file, F_SETFL, 0);
    char chunk[8192];
    struct stat facts; /* a pipe, or a file of /proc, shows its size only as it is read */
    int cause = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && (uint64_t)facts.st_size > most_bytes ? EFBIG : 0;
    size_t total = 0;
    for (ssize_t got = 1; got != 0 && cause == 0;) {
        got = read(file, chunk, sizeof chunk);
        if (got < 0) {
            cause = errno == EINTR ? 0 : errno;
            continue;
        }
        kiln__text_add(text, chunk, (size_t)got);
        total += (size_t)got;
        cause = text->failed ? ENOMEM : total > most_bytes ? EFBIG : 0;
    }
    close(file);
    errno = cause;
    return cause == 0;
}

static bool write_all(int file, const kiln__text *text)
{
    struct rlimit limit; /* a write past it would kill the process with SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && text->length > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < text->length;) {
        const ssize_t wrote = write(file, text->data + done, text->length - done);
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) done += (size_t)wrote;
    }
    return true;
}

/* Unlike mkstemp, this leaves the permissions to the umask. */
static int create_draft(const char *path, char draft[PATH_MAX])
{
    int file = -1;
    errno = EEXIST;
    for (int attempt = 0; attempt < 100 && file < 0 && errno == EEXIST; attempt++) {
        const unsigned tag = (unsigned)(kiln__now_ns() + getpid()) & 0xFFFFFF;
        if (snprintf(draft, PATH_MAX, "%s.draft-%06x", path, tag) >= PATH_MAX)
            errno = ENAMETOOLONG;
        else
            file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    return file;
}

bool kiln__publish_file(const char *path, const kiln__text *text, bool durable)
{
    char draft[PATH_MAX], target[PATH_MAX];
    if (realpath(path, target)) path = target; /* a link stays a link */
    struct stat old;
    const bool replaces = stat(path, &old) == 0;
    errno = text->failed ? ENOMEM : replaces && S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
    const int file = text->failed || (replaces && !S_ISREG(old.st_mode)) ? -1 : create_draft(path, draft);
    if (file < 0) return false;
    flock(file, LOCK_EX); /* says that the writer is alive */
    if (replaces) fchmod(file, old.st_mode & 0777);
    const bool published = write_all(file, text) && (!durable || fsync(file) == 0) && rename(draft, path) == 0;
    const int cause = errno;
    if (!published) unlink(draft);
    close(file);
    errno = cause;
    return published;
}

void kiln__make_parents(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    for (char *slash = strchr(folder, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(folder, 0700);
        *slash = '/';
    }
}

bool kiln__absolute_path(char *result, size_t result_bytes, const char *path, const char *suffix)
{
    char here[PATH_MAX];
    const bool relative = *path != '/' && getcwd(here, sizeof here);
    const int length =
        snprintf(result, result_bytes, "%s%s%s%s", relative ? here : "", relative ? "/" : "", path, suffix);
    if (length < (int)result_bytes) return true;
    *result = '\0';
    errno = ENAMETOOLONG;
    return false;
}

kiln_status kiln__file_error(const char *verb, const char *path)
{
    if (errno == ENOMEM) return KILN_NO_HOST_MEMORY();
    return KILN_FAIL(KILN_ERR_FILE, "cannot %s %s: %s", verb, path, strerror(errno));
}

kiln_status kiln__read_error(const char *verb, const char *path, size_t most_bytes)
{
    if (errno != EFBIG) return kiln__file_error(verb, path);
    return KILN_FAIL(KILN_ERR_FILE, "cannot %s %s: it is larger than the limit of %zu MiB", verb, path,
                     most_bytes >> 20);
}
