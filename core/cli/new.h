/* weir new KIND NAME --lua|--c */
#ifndef CLI_NEW_H
#define CLI_NEW_H

/* Takes the words after "new", and returns the exit status. */
int command_new(int argc, char **argv);

#endif
