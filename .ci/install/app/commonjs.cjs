require('./job.cjs')(require('praisonai'), require('praisonai/testing'));
