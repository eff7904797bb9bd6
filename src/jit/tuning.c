#include "jit/tuning.h"

#include "base/file.h"
#include "base/system.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define HEADING "kiln tuning "
#define BLANKS " \t\r"
enum { VERSION = 1, LINE_BYTES = 2048, MAX_FILE_BYTES = 64 << 20 };

kiln_status kiln__check_tuning_name(const char *what, const char *name, bool is_identifier)
{
    bool fits = name && *name && strlen(name) < KILN_TUNING_NAME_BYTES && *name != ' ' && name[strlen(name) - 1] != ' ';
    for (const unsigned char *at = (const unsigned char *)name; fits && *at; at++)
        fits = is_identifier ? (*at < 128 && isalnum(*at)) || *at == '_' : *at >= ' ' && *at != '|';
    if (fits) return KILN_OK;
    return KILN_BAD_ARG("%s is \"%s\"; give 1 to %d %s", what, name ? name : "", KILN_TUNING_NAME_BYTES - 1,
                        is_identifier ? "letters, digits or underscores"
                                      : "characters, with no | and no space at an end");
}

bool kiln__winner_value(const kiln__winner *winner, const char *name, int *value)
{
    for (int i = 0; i < winner->count; i++)
        if (strcmp(winner->params[i].name, name) == 0) {
            *value = winner->params[i].value;
            return true;
        }
    return false;
}

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);) text[--length] = '\0';
    return text;
}

static char *without_comment(char *text)
{
    text[strcspn(text, "#")] = '\0';
    return text;
}

static bool copy_name(char to[KILN_TUNING_NAME_BYTES], const char *from)
{
    return *from && snprintf(to, KILN_TUNING_NAME_BYTES, "%s", from) < KILN_TUNING_NAME_BYTES;
}

static const char *parse_winner(char *line, kiln__winner *winner)
{
    char *fields[4], *rest;
    for (int i = 0; i < KILN_COUNT_OF(fields); i++) {
        if (!line) return "it has fewer than four fields";
        if (i == 3) without_comment(line); /* not sooner, since a name may have a # */
        fields[i] = trimmed(strsep(&line, "|"));
    }
    int64_t number;
    if (line) return "it has more than four fields";
    if (!copy_name(winner->device, fields[0]) || !copy_name(winner->name, fields[1]))
        return "a name is empty or too long";
    if (strncmp(fields[2], "4^", 2) != 0 || !kiln__parse_count(fields[2] + 2, 31, &number))
        return "its size is not 4^K";
    winner->size_class = (int)number;
    winner->count = 0;
    for (char *value = strtok_r(fields[3], BLANKS, &rest); value; value = strtok_r(NULL, BLANKS, &rest)) {
        const char *name = strsep(&value, "=");
        if (winner->count == KILN_MAX_TUNE_PARAMS) return "it has too many parameters";
        const bool negative = value && *value == '-';
        if (!value || !copy_name(winner->params[winner->count].name, name) ||
            !kiln__parse_count(value + negative, (int64_t)INT_MAX + negative, &number))
            return "a parameter is not NAME=INTEGER";
        winner->params[winner->count++].value = (int)(negative ? -number : number);
    }
    return winner->count ? NULL : "it has no parameters";
}

typedef struct {
    kiln__span text; /* without its line end */
    const char *damage;
    int64_t version; /* if it is the heading */
    bool is_winner;
    kiln__winner winner;
} file_line;

static bool is_heading(const char *text, int64_t *version)
{
    if (strncmp(text, HEADING, strlen(HEADING)) != 0) return false;
    char number[LINE_BYTES];
    snprintf(number, sizeof number, "%s", text + strlen(HEADING));
    return kiln__parse_count(trimmed(without_comment(number)), INT_MAX, version);
}

static bool next_line(kiln__span *rest, file_line *line)
{
    if (rest->length == 0) return false;
    const char *end = memchr(rest->data, '\n', rest->length);
    const size_t length = end ? (size_t)(end - rest->data) : rest->length, taken = length + (end != NULL);
    *line = (file_line){.text = {rest->data, length}};
    *rest = (kiln__span){rest->data + taken, rest->length - taken};

    char copy[LINE_BYTES] = "";
    if (length >= sizeof copy || memchr(line->text.data, 0, length))
        line->damage = "it is too long, or not UTF-8";
    else
        memcpy(copy, line->text.data, length);
    char *text = trimmed(strncmp(copy, "\xEF\xBB\xBF", 3) == 0 ? copy + 3 : copy);
    if (!*text || *text == '#') return true;
    if (is_heading(text, &line->version)) return true;
    line->version = 0;
    line->damage = parse_winner(text, &line->winner);
    line->is_winner = !line->damage;
    return true;
}

/* 0 if the file has no heading. */
static int64_t version_of(kiln__span file)
{
    for (file_line line; next_line(&file, &line);)
        if (line.version) return line.version;
    return 0;
}

int kiln__read_tuning(kiln__span file, const char *path, const kiln__logger *logger,
                      const char *(*visit)(void *user, const kiln__winner *winner), void *user)
{
    if (version_of(file) > VERSION) {
        if (logger) kiln__log(logger, KILN_LOG_COMPILES, "%s is in a later kiln's format, and is not used", path);
        return 1;
    }
    int damaged = 0;
    file_line line;
    for (int number = 1; next_line(&file, &line); number++) {
        const char *damage = line.is_winner ? visit(user, &line.winner) : line.damage;
        damaged += damage != NULL;
        if (damage && logger)
            kiln__log(logger, KILN_LOG_COMPILES, "line %d of %s is skipped: %s", number, path, damage);
    }
    return damaged;
}

void kiln__add_winner(kiln__text *out, kiln__span file, const kiln__winner *winner)
{
    if (version_of(file) == 0) kiln__text_format(out, HEADING "%d\n# device | name | size from | values\n", VERSION);
    for (file_line line; next_line(&file, &line);) {
        if (line.is_winner && line.winner.size_class == winner->size_class &&
            strcmp(line.winner.device, winner->device) == 0 && strcmp(line.winner.name, winner->name) == 0)
            continue;
        kiln__text_add(out, line.text.data, line.text.length);
        kiln__text_add(out, "\n", 1);
    }
    kiln__text_format(out, "%s | %s | 4^%d |", winner->device, winner->name, winner->size_class);
    for (int i = 0; i < winner->count; i++)
        kiln__text_format(out, " %s=%d", winner->params[i].name, winner->params[i].value);
    kiln__text_add(out, "\n", 1);
}

kiln_status kiln__load_tuning(kiln__text *text, const char *path)
{
    if (kiln__read_file(text, path, MAX_FILE_BYTES) || errno == ENOENT || errno == ENOTDIR) return KILN_OK;
    return kiln__read_error("read", path, MAX_FILE_BYTES);
}

kiln_status kiln__store_winner(const char *path, const kiln__winner *winner)
{
    if (!*path) return KILN_FAIL(KILN_ERR_FILE, "there is no place for the tuning file; set KILN_TUNING_FILE or HOME");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s/", (int)(strrchr(path, '/') - path), path);
    kiln__make_parents(path);
    const int lock = open(folder, O_RDONLY | O_CLOEXEC); /* the file itself is about to be replaced */
    if (lock >= 0) flock(lock, LOCK_EX);

    kiln__text before = {0}, after = {0};
    kiln_status status = kiln__load_tuning(&before, path);
    if (status == KILN_OK && version_of(kiln__span_of(&before)) > VERSION)
        status = KILN_FAIL(KILN_ERR_FILE, "%s is in a later kiln's format; set KILN_TUNING_FILE to another", path);
    kiln__add_winner(&after, kiln__span_of(&before), winner);
    if (status == KILN_OK && !kiln__publish_file(path, &after, true)) status = kiln__file_error("write", path);
    kiln__text_free(&before);
    kiln__text_free(&after);
    if (lock >= 0) close(lock);
    return status;
}
