/* A Model Context Protocol server on stdin and stdout, one JSON message a line. */
#pragma once

int serve_mcp(int today);
