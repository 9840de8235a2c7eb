#include "dates.h"

#include <stdlib.h>
#include <time.h>

#include "text.h"

static int days_in_month(int year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static int day_number(int year, int month, int day) {
    int past = year - 1;
    for (int earlier = 1; earlier < month; earlier++) day += days_in_month(year, earlier);
    return past * 365 + past / 4 - past / 100 + past / 400 + day;
}

static bool has_iso_shape(const char *date) {
    for (const char *shape = "0000-00-00"; *shape; shape++, date++)
        if (*shape == '-' ? *date != '-' : *date < '0' || *date > '9') return false;
    return !*date;
}

int parse_date(const char *iso_date) {
    if (has_iso_shape(iso_date)) {
        int year = atoi(iso_date), month = atoi(iso_date + 5), day = atoi(iso_date + 8);
        if (year >= 1 && month >= 1 && month <= 12 && day >= 1 && day <= days_in_month(year, month))
            return day_number(year, month, day);
    }
    fail(EXIT_USAGE, "Not a date: %s", iso_date);
}

int local_date(void) {
    struct tm *now = localtime(&(time_t){time(NULL)});
    return day_number(now->tm_year + 1900, now->tm_mon + 1, now->tm_mday);
}
