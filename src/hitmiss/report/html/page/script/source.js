// The one place that knows whether this page is a file or has a server.

import { fileSource } from "page/file-source.js";
import { liveSource, watchServer } from "page/live-source.js";
import { report } from "page/report.js";

export const source = report.stored ? fileSource(report.stored) : liveSource;

if (!report.stored) watchServer();
