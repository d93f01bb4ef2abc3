import { pay } from './imported.mjs';

pay('module');
await null;
pay('module after await');
