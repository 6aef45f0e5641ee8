#ifndef PACK_BOUNDS_H
#define PACK_BOUNDS_H
#define PK_ROOM 8
#endif
