libkvconf.a: kvconf.o
	$(AR) rcs $@ $^

check: libkvconf.a
	$(CC) $(CFLAGS) -I. tests/test_parse.c libkvconf.a -o test_parse
	./test_parse
