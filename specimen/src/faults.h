/* The places where a build can be given a defect. In a healthy build the fault_ functions do nothing. */
#pragma once
#include "scan.h"

void fault_on_start(void); /* every command but --version and --help */
void fault_on_path(const char *path);
void fault_before_scan(void);
void fault_before_report(const Findings *findings);
bool fault_hides(const char *part_of_report);

const char *reported_version(void);
void write_stdout(const Text *text);
