#ifndef POSTERN_INODE_H
#define POSTERN_INODE_H

#include <stdbool.h>
#include <sys/stat.h>

static inline bool inode_same(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

#endif
