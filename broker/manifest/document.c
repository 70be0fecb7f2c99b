/* The manifest's JSON. docs/manifests.md describes each field. */
#include "broker/manifest/parts.h"

#include <string.h>
#include <sys/stat.h>

#include "common/path.h"

static const char FORMAT[] = "postern-manifest";
static const char TIME_FORMAT[] = "%Y-%m-%dT%H:%M:%SZ";

const char *manifest_format_time(time_t moment, char text[MANIFEST_TIME_SIZE])
{
    struct tm parts;
    if (!gmtime_r(&moment, &parts) || !strftime(text, MANIFEST_TIME_SIZE, TIME_FORMAT, &parts))
        text[0] = '\0';
    return text;
}

/* ---- Writing ---- */

static json_t *time_to_json(time_t moment)
{
    char text[MANIFEST_TIME_SIZE];
    return moment ? json_string(manifest_format_time(moment, text)) : json_null();
}

static void add_pair(json_t *list, const char *path, const char *key, const char *value)
{
    json_array_append_new(list, json_pack("{so so}", "path", options_text_to_json(path), key,
                                          options_text_to_json(value)));
}

static void add_resolved(json_t *list, const char *path)
{
    AUTO_FREE char *place = manifest_resolve(path);
    add_pair(list, path, "leadsTo", place);
}

/* A deny rule follows its name wherever that leads, so only grants can drift. */
static json_t *resolve_grants(const struct run_options *options, const char *current)
{
    json_t *list = json_array();
    add_resolved(list, "~");
    add_resolved(list, options->workspace ? options->workspace : current);
    for (size_t i = 0; i < options->rule_count; i++) {
        const struct rule *rule = &options->rules[i];
        if (rule->kind != RULE_ALLOW_WRITE && rule->kind != RULE_ALLOW_READ &&
            !(rule->kind == RULE_ALLOW_SOCKET && manifest_is_path_rule(rule)))
            continue;
        size_t wildcard;
        AUTO_FREE char *path = manifest_rule_path(rule, current, &wildcard);
        path[wildcard] = '\0';
        add_resolved(list, path);
    }
    return list;
}

static bool can_be_read_again(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !path_within(path, "/proc") &&
           (!path_within(path, "/dev") || path_within(path, "/dev/shm"));
}

static bool digest_sources(const struct run_options *options, json_t *list, struct failure *failure)
{
    for (size_t i = 0; i < options->source_count; i++) {
        const struct source_file *source = &options->sources[i];
        if (!can_be_read_again(source->path))
            return failure_set(failure, "a run could not read %s again; save the policy in a file",
                               source->path);
        AUTO_FREE char *digest = crypto_digest(source->bytes, source->size, failure);
        if (!digest)
            return false;
        add_pair(list, source->path, "sha256", digest);
    }
    return true;
}

char *manifest_encode(const struct manifest_request *request, struct failure *failure)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    AUTO_JSON json_t *policy = options_to_json(request->options, failure);
    AUTO_JSON json_t *sources = json_array();
    if (!policy || !current || !digest_sources(request->options, sources, failure))
        return NULL;
    AUTO_FREE char *key = request->sign_key ? realpath(request->sign_key, NULL) : NULL;
    AUTO_JSON json_t *json = json_pack(
        "{ss si so so so ss sb sO so sO}", "format", FORMAT, "version", MANIFEST_VERSION, "created",
        time_to_json(request->created), "expires", time_to_json(request->expires), "signingKey",
        options_text_to_json(key && can_be_read_again(key) ? key : NULL), "backstop",
        request->machine->backstop, "allowUnsandboxed", request->allow_unsandboxed, "sources",
        sources, "resolved", resolve_grants(request->options, current), "policy", policy);
    AUTO_FREE char *text = json_dumps(json, JSON_INDENT(2));
    if (!text)
        failure_set(failure, "the policy cannot be written as JSON");
    return text ? memory_format("%s\n", text) : NULL;
}

/* ---- Reading ---- */

static bool time_from_json(const json_t *json, time_t *moment)
{
    const char *text = json_string_value(json);
    struct tm parts = {0};
    char again[MANIFEST_TIME_SIZE];
    if (!text || !strptime(text, TIME_FORMAT, &parts))
        return false;
    *moment = timegm(&parts);
    return *moment > 0 && strcmp(manifest_format_time(*moment, again), text) == 0;
}

static bool pairs_from_json(const json_t *list, const char *key, struct strings *paths,
                            struct strings *values)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *pair = json_array_get(list, i);
        AUTO_FREE char *path = options_text_from_json(json_object_get(pair, "path"));
        AUTO_FREE char *value = options_text_from_json(json_object_get(pair, key));
        if (!path || !value || json_object_size(pair) != 2)
            return false;
        strings_add(paths, scope_take((void *)&path));
        strings_add(values, scope_take((void *)&value));
    }
    return json_is_array(list);
}

static bool key_from_json(const json_t *json, struct manifest *manifest)
{
    char *key = options_text_from_json(json);
    manifest->signing_key = key ? options_keep(&manifest->options, key) : NULL;
    return key ? key[0] == '/' : json_is_null(json);
}

static bool check_heading(const json_t *json, struct failure *failure)
{
    const char *format = json_string_value(json_object_get(json, "format"));
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    if (!format || strcmp(format, FORMAT) != 0)
        return failure_set(failure, "it is not a manifest; make one with postern plan");
    if (version > MANIFEST_VERSION)
        return failure_set(failure,
                           "it has format version %lld, and this postern reads up to version %d",
                           (long long)version, MANIFEST_VERSION);
    if (version < 1)
        return failure_set(failure, "it is damaged: it has no format version");
    return !json_object_get(json, "signature") ||
           failure_set(failure, "it is signed; give the public key with --verify-key");
}

static bool take_fields(json_t *json, struct manifest *manifest, struct failure *failure)
{
    json_t *ignored, *created, *expires, *key, *sources, *resolved, *policy;
    const char *backstop;
    int opt_out;
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, "{so so so so so ss sb so so so !}", "format", &ignored,
                       "version", &ignored, "created", &created, "expires", &expires, "signingKey",
                       &key, "backstop", &backstop, "allowUnsandboxed", &opt_out, "sources",
                       &sources, "resolved", &resolved, "policy", &policy) != 0)
        return failure_set(failure, "it is damaged: %s", error.text);
    if (!options_from_json(policy, &manifest->options, failure))
        return false;
    manifest->backstop = options_keep(&manifest->options, memory_copy(backstop));
    manifest->allow_unsandboxed = opt_out;
    return (time_from_json(created, &manifest->created) &&
            (json_is_null(expires) || time_from_json(expires, &manifest->expires)) &&
            key_from_json(key, manifest) &&
            pairs_from_json(sources, "sha256", &manifest->files, &manifest->digests) &&
            pairs_from_json(resolved, "leadsTo", &manifest->paths, &manifest->places)) ||
           failure_set(failure, "it is damaged: a field has an impossible value");
}

bool manifest_decode(const char *bytes, size_t size, struct manifest *manifest,
                     struct failure *failure)
{
    json_error_t error;
    AUTO_JSON json_t *json = json_loadb(bytes, size, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        return failure_set(failure, "it is damaged at line %d: %s", error.line, error.text);
    return check_heading(json, failure) && take_fields(json, manifest, failure);
}

void manifest_clear(struct manifest *manifest)
{
    options_clear(&manifest->options);
    strings_clear(&manifest->paths);
    strings_clear(&manifest->places);
    strings_clear(&manifest->files);
    strings_clear(&manifest->digests);
}
