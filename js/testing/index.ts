export { recordedModel, type RecordedModel, type RecordingOptions } from './recorded';
export { scriptedModel, type ScriptedModel, type ScriptedReply, type ScriptRule } from './scripted';
