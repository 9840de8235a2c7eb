/* Findings as JSON or as text. */
#pragma once
#include "scan.h"

Text json_report(const Findings *findings, const char *repo, int today);
Text text_report(const Findings *findings);
