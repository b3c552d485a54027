/* Fits a sink's table to the records that are about to go into it. */
#ifndef SQL_FIT_H
#define SQL_FIT_H

#include "sink.h"

/* In a transaction: reads the table's columns into `sink->table`. Creates the table, or adds and
 * widens columns if it is weir's own, and refuses the parcels that still do not fit. */
bool fit_table(struct sql_sink *sink, struct delivery *delivery);

#endif
