// The workbook that LibreOffice 7.4 saved as the files beside this one. To make them again:
//   node source.mjs /tmp/orders.xlsx
//   for format in xlsx xls ods; do soffice --headless --convert-to $format /tmp/orders.xlsx; done

import { writeFileSync } from 'node:fs';
import { xlsx } from './write.mjs';

const as = (format, value) => ({ format, value });

/** Each kind of cell, and the text that it is read as. */
export const CELLS = {
  text: ['  Late,  "again" <é> 語\nand & again', '  Late,  "again" <é> 語\nand & again'],
  'digits as text': ['007', '007'],
  whole: [3, '3'],
  noise: [0.1 + 0.2, '0.3'],
  small: [0.00001234, '0.00001234'],
  id: [123_456_789_012_345, '123456789012345'],
  'id with an exponent': [as('0.00E+00', 400_638_133_393), '400638133393'],
  zip: [as('00000', 501), '00501'],
  phone: [as('(000) 000-0000', 5_551_234_567), '(555) 123-4567'],
  percent: [as('0.0%', 0.155), '15.5%'],
  money: [as('#,##0.00\\ [$€-407]', -1234.5), '-1,234.50 €'],
  half: [as('0.00', 1.005), '1.01'],
  'nearly zero': [as('0.00', -0.004), '0.00'],
  thousands: [as('#,##0,"K"', 1501), '2K'],
  'hidden by its format': [as(';;;', 12), '12'],
  date: [as('m/d/yy', 46_082), '2026-03-01'],
  'end of a day': [as('d mmm yyyy', 46_082.999_999), '2026-03-01'],
  'date before 1900': [as('m/d/yyyy', -3650), '1890-01-01'],
  midnight: [as('d mmm yyyy h:mm', 46_082), '2026-03-01T00:00:00'],
  moment: [as('d mmm yyyy h:mm', 46_082.604_167), '2026-03-01T14:30:00'],
  time: [as('h:mm AM/PM', 0.75), '18:00:00'],
  lap: [as('mm:ss.0', 90.5 / 86_400), '00:01:30.500'],
  duration: [as('[h]:mm', 1.5), '36:00:00'],
  yes: [true, 'TRUE'],
  no: [false, 'FALSE'],
  sum: [{ formula: '1+2', value: 3, format: '000' }, '003'],
  joined: [{ formula: '"a"&"b"', value: 'ab' }, 'ab'],
  nothing: [{ formula: '""', value: '' }, ''],
  error: [{ formula: '1/0', error: '#DIV/0!' }, '#DIV/0!'],
};

export const SHEETS = [
  { name: 'Cells', rows: [['Kind', 'Cell'], ...Object.entries(CELLS).map(([kind, [cell]]) => [kind, cell])] },
  { name: 'Lists', hidden: true, rows: [['Secret'], ['hidden']] },
  { name: 'Blank', rows: [] },
  {
    name: 'Orders',
    merges: ['B2:E2', 'B5:B6'],
    rows: [
      [],
      [null, 'Orders, March'],
      [],
      [null, 'Land', 'Zip', 'Share', 'Note'],
      [null, 'US', as('00000', 501), as('0%', 1), 'Late'],
      [null, null, as('00000', 501), as('0%', 1)],
      [],
      [null, null, 7, 7, 7],
      [null, null, 7, 7, 7],
    ],
  },
];

if (process.argv[1] === import.meta.filename) writeFileSync(process.argv[2], xlsx(SHEETS));
