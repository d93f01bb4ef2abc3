// The tutorial's plugin, with no SDK and no C library. It implements the `language` interface of
// plugin.wit, laid out by the component model's canonical ABI.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

__asm__(".section \".custom_section.stackglot-manifest\",\"\",@\n"
        ".incbin \"plugin.toml\"\n"
        ".section \".custom_section.stackglot-interface\",\"\",@\n"
        ".ascii \"1.0\"\n");

#define IMPORT(name) __attribute__((import_module("stackglot:plugin/symbols@1.0.0"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
#define LANGUAGE(name) "stackglot:plugin/language@1.0.0#" name

// A `string` or a `list<u8>`.
typedef struct { const uint8_t *data; size_t size; } Bytes;
typedef struct { bool present; Bytes text; } OptionalText;

typedef struct {
    Bytes class;
    OptionalText superclass;
    Bytes name, descriptor;
    OptionalText file;
    uint16_t access;
    bool has_lines;
} Method;

IMPORT("describe") void describe(uint32_t method, Method *result);
IMPORT("intern") uint32_t intern(const uint8_t *name, size_t name_size,
                                 bool has_file, const uint8_t *file, size_t file_size,
                                 bool has_owner, const uint8_t *owner, size_t owner_size,
                                 bool builtin);

// Memory. Nothing outlives a call, so it is all freed at once when the host has read the result.

enum { PAGE = 65536 };
extern uint8_t __heap_base;
static uintptr_t used;

// The host calls this for the strings and lists that it passes in. It never grows one.
EXPORT("cabi_realloc") void *allocate(void *old, size_t old_size, size_t align, size_t size) {
    (void)old;
    uintptr_t start = ((uintptr_t)&__heap_base + used + align - 1) & -align;
    size_t pages = (start + size) / PAGE + 1, have = __builtin_wasm_memory_size(0);
    if (old_size > 0 || (pages > have && __builtin_wasm_memory_grow(0, pages - have) == SIZE_MAX)) {
        __builtin_trap();
    }
    used = start + size - (uintptr_t)&__heap_base;
    return (void *)start;
}

EXPORT("cabi_post_" LANGUAGE("classify")) void after_classify(void *result) { (void)result; used = 0; }
EXPORT("cabi_post_" LANGUAGE("transform")) void after_transform(void *result) { (void)result; used = 0; }

// Snapshots. The format is in docs/plugins.md.

enum { MISSING, NULL_VALUE, INTEGER, FLOAT, TEXT, BYTES, OBJECT, LIST, RECORD, CUT = 0x80 };
typedef struct { uint8_t tag; Bytes payload; } Value;

static Bytes take(Bytes *from, size_t size) {
    Bytes taken = {from->data, size};
    from->data += size;
    from->size -= size;
    return taken;
}

static uint32_t low_word(Bytes bytes) {
    uint32_t word;
    __builtin_memcpy(&word, bytes.data, sizeof word);
    return word;
}

static Value take_value(Bytes *from) {
    uint8_t tag = *take(from, 1).data & ~CUT;
    size_t size = tag <= NULL_VALUE ? 0 : tag <= FLOAT ? 8 : low_word(take(from, 4));
    return (Value){tag, take(from, size)};
}

static bool equals(Bytes bytes, const char *text) {
    size_t i = 0;
    while (i < bytes.size && text[i] != 0 && bytes.data[i] == (uint8_t)text[i]) i++;
    return i == bytes.size && text[i] == 0;
}

static Value field(Value record, const char *name) {
    while (record.tag == RECORD && record.payload.size > 0) {
        Bytes found = take(&record.payload, *take(&record.payload, 1).data);
        Value value = take_value(&record.payload);
        if (equals(found, name)) return value;
    }
    return (Value){MISSING, {NULL, 0}};
}

// The plugin.

enum { MAX_METHODS = 1 << 17 };

// Whether a method is the one that runs a Pebble call. The host is asked once for each.
static bool runs_a_call(uint32_t method) {
    enum { UNSEEN, NO, YES };
    static uint8_t known[MAX_METHODS];
    if (known[method] == UNSEEN) {
        Method it;
        describe(method, &it);
        known[method] = equals(it.class, "pebble.Call") && equals(it.name, "run") ? YES : NO;
    }
    return known[method] == YES;
}

enum { ROLE_KEEP, ROLE_HIDE, ROLE_RENAME, ROLE_NEEDS_MORE };
typedef struct { uint8_t kind; uint32_t renamed[4]; } Role;

EXPORT(LANGUAGE("classify")) Role *classify(uint32_t method) {
    static Role role;
    role.kind = runs_a_call(method) ? ROLE_NEEDS_MORE : ROLE_HIDE;
    return &role;
}

typedef struct { uint32_t *words; size_t count; } Edits;

EXPORT(LANGUAGE("transform"))
Edits *transform(const uint64_t *frames, size_t frame_count, const uint8_t *state, size_t state_size) {
    static Edits edits;
    edits = (Edits){allocate(NULL, 0, 4, frame_count * 3 * sizeof(uint32_t)), 0};

    Value calls = field(take_value(&(Bytes){state, state_size}), "calls");
    for (size_t i = 0; i < frame_count && calls.tag == LIST && calls.payload.size > 0; i++) {
        if (!runs_a_call((uint32_t)frames[i])) continue;
        Value call = take_value(&calls.payload);
        Value name = field(call, "name"), file = field(call, "file"), line = field(call, "line");
        if (name.tag != TEXT) continue;
        edits.words[edits.count++] = i;
        edits.words[edits.count++] = intern(name.payload.data, name.payload.size,
                                            file.tag == TEXT, file.payload.data, file.payload.size,
                                            false, NULL, 0, false);
        edits.words[edits.count++] = line.tag == INTEGER ? low_word(line.payload) : 0;
    }
    return &edits;
}
