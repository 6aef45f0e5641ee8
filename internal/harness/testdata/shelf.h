/* A practice library with one function of each shape. It aborts when it is misused. */
#ifndef SHELF_H
#define SHELF_H
#ifdef __cplusplus
extern "C" {
#endif

#define SHELF_OK 0
typedef unsigned char shelf_byte;
typedef int shelf_bool;

int shelf_init(void);
void shelf_free(void *memory);

/* Bytes, text, a path and a FILE, each giving a handle. */
typedef struct note note;
note *note_parse_bytes(const shelf_byte *bytes, unsigned short length);
note *note_parse(const char *text, shelf_bool strict);
int note_load_file(const char *path, note **out);
/* The note is owned by the caller. */
note *note_read(FILE *stream);
note *note_parse_range(const char *begin, const char *end);
size_t note_line_count(const note *n);
int note_get_line(const note *n, size_t index);
const char *note_get_title(const note *n);
char *note_print(const note *n);
/* The note must have a footer. */
int note_get_footer(const note *n);
void note_set_title(note *n, const char *title);
void note_free_lines(note *n);
void note_free(note *n);

/* A context, then a header, then a decoder, then the picture. */
typedef struct album album;
typedef struct picture picture;
typedef enum { ALBUM_BAD = -1, ALBUM_OK } album_status;
album *album_new(void);
album_status album_open_memory(album *a, size_t size, const void *data);
album_status album_read_header(album *a);
album_status album_decode(album *a, picture **out);
picture *album_get_cover(album *a);
int picture_width(const picture *p);
void picture_destroy(picture *p);
void album_destroy(album *a);

/* A struct that the caller holds. */
typedef struct { char *held; int ready; } tally;
/* Returns 1 on success. */
int tally_init(tally *t);
/* Returns 1 on success. */
int tally_parse(tally *t, const char *s, int n, int flags);
void tally_free(tally *t);

/* A stream struct. */
typedef struct { const shelf_byte *next_in; unsigned avail_in; shelf_byte *next_out; unsigned avail_out; void *state; } pipe_stream;
int pipe_inflate_init(pipe_stream *s);
int pipe_inflate(pipe_stream *s, int flush);
int pipe_inflate_end(pipe_stream *s);
int pipe_deflate_end(pipe_stream *s);

int shelf_decompress(shelf_byte *dst, unsigned long *dst_len, const shelf_byte *src, unsigned long src_len);
unsigned shelf_checksum(const void *data, size_t size);
/* Has a planted bug: it reads one byte too many after a '!'. */
int shelf_scan(const char *data, size_t size, size_t *consumed);

/* None of these may be an entry. */
int shelf_decode_into(const shelf_byte *in, size_t in_len, shelf_byte *out);
int shelf_decode_hex(const char *in, size_t in_len, shelf_byte *out, size_t *out_len);
int shelf_parse_quad(const char *text, int out[4]);
int shelf_parse_key(const shelf_byte *raw);
int shelf_parse_each(const char *data, size_t size, void (*visit)(int));
int shelf_parse_grid(const void *data, size_t size, int width);
/* The buffer needs 16 bytes of padding. */
int shelf_parse_quick(const void *data, size_t size);
int shelf_logf(const char *format, ...);
int shelf_save(const char *path);
int shelf_run(const char *text);
void shelf_free_string(const char *s);
int shelf_parse_missing(const void *data, size_t size);

#ifdef __cplusplus
}
#endif
#endif
