import { Agent, Team } from 'praisonai';
import { scriptedModel } from 'praisonai/testing';
import job from './job.cjs';

await job({ Agent, Team }, { scriptedModel });
