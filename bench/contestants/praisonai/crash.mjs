export { killAndResume } from '../../../__test__/support/crash.mjs';
