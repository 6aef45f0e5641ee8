#!/bin/sh
# Stands in for the compiler while a recipe runs. It notes each call that worked, so that anvil
# can compile the same files again itself. The recipe's own objects are thrown away, hence -O0.
case ${0##*/} in
*++) real=$ANVIL_CLANG++ ;;
*) real=$ANVIL_CLANG ;;
esac
"$real" "$@" -O0 -g0 -Wno-error -Qunused-arguments || exit
printf '%s\0' "$(($# + 2))" "${real##*/}" "$PWD" "$@" >>"/anvil/log/$$"
