import { wireActions } from "./actions.js";
import { wireComposer } from "./composer.js";
import { goLive } from "./live.js";
import { wireSkillUpload } from "./skills.js";
import { wireThread } from "./thread.js";

const page = document.body.dataset;
wireActions();
if (page.section) wireSkillUpload();
if ("thread" in page) wireComposer();
if (page.thread) wireThread();
if ("live" in page) goLive();
