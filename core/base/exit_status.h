/* How weir's programs end. */
#ifndef BASE_EXIT_STATUS_H
#define BASE_EXIT_STATUS_H

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_MISTAKE,
    EXIT_SET_ASIDE,
};

#endif
