/* Dates as days since a fixed day, so that they can be subtracted. */
#pragma once

int parse_date(const char *iso_date); /* a bad date is a usage error */
int local_date(void);
