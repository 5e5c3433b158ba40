// Writes small workbooks. A sheet is `{ name, rows, hidden, merges }`, and a row is an array of cells.
// A cell is `null`, a string, a number, a boolean, or `{ value, format, formula, error }`.

import { crc32, deflateRawSync } from 'node:zlib';

const escape = (text) => String(text).replaceAll(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** Numbers as little-endian fields, each given as `[bytes, value]`. */
function fields(...list) {
  return Buffer.concat(
    list.map(([size, value]) => {
      const field = Buffer.alloc(size);
      field.writeUIntLE(value, 0, size);
      return field;
    }),
  );
}

/** A zip archive of `parts` (name to content). With `level: 0` their text is there as it is. */
export function zip(parts, { level = 1 } = {}) {
  const [body, directory] = [[], []];
  let offset = 0;
  for (const [path, content] of Object.entries(parts)) {
    const [name, data] = [Buffer.from(path), Buffer.from(content)];
    const packed = deflateRawSync(data, { level });
    const sizes = fields([4, crc32(data)], [4, packed.length], [4, data.length], [2, name.length], [2, 0]);
    const shared = [fields([2, 20], [2, 0], [2, 8], [2, 0], [2, 33]), sizes];
    const entry = Buffer.concat([fields([4, 0x04034b50]), ...shared, name, packed]);
    directory.push(fields([4, 0x02014b50], [2, 20]), ...shared, fields([6, 0], [4, 0], [4, offset]), name);
    body.push(entry);
    offset += entry.length;
  }
  const [list, count] = [Buffer.concat(directory), body.length];
  const end = fields([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, list.length], [4, offset], [2, 0]);
  return Buffer.concat([...body, list, end]);
}

const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const RELATION = `${SCHEMAS}/officeDocument/2006/relationships`;

const relationships = (list) =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${list
    .map(([type, target], at) => `<Relationship Id="r${at}" Type="${RELATION}/${type}" Target="${target}"/>`)
    .join('')}</Relationships>`;

const columnName = (at) =>
  (at < 26 ? '' : columnName(Math.floor(at / 26) - 1)) + String.fromCharCode(65 + (at % 26));

function xlsxCell(cell, place, formats) {
  if (cell === null) return '';
  const { value, format = 'General', formula, error } = typeof cell === 'object' ? cell : { value: cell };
  if (!formats.includes(format)) formats.push(format);
  const start = `<c r="${place}" s="${formats.indexOf(format)}"`;
  if (typeof value === 'string' && !formula) {
    return `${start} t="inlineStr"><is><t xml:space="preserve">${escape(value)}</t></is></c>`;
  }
  const type = error ? 'e' : ({ string: 'str', boolean: 'b' }[typeof value] ?? 'n');
  const stored = error ?? (type === 'b' ? Number(value) : (value ?? ''));
  return `${start} t="${type}">${formula ? `<f>${escape(formula)}</f>` : ''}<v>${escape(stored)}</v></c>`;
}

function xlsxSheet({ rows, merges = [] }, formats) {
  const row = (cells, at) =>
    `<row r="${at + 1}">${cells.map((cell, column) => xlsxCell(cell, columnName(column) + (at + 1), formats)).join('')}</row>`;
  const merged = merges.map((area) => `<mergeCell ref="${area}"/>`).join('');
  // The largest size there is, as a sheet claims once a whole row and column have been formatted.
  const size = '<dimension ref="A1:XFD1048576"/>';
  return `<worksheet ${MAIN}>${size}<sheetData>${rows.map(row).join('')}</sheetData>${merged && `<mergeCells>${merged}</mergeCells>`}</worksheet>`;
}

export function xlsx(sheets, { date1904 = false, calculateOnLoad = false, level } = {}) {
  const formats = ['General'];
  const parts = sheets.map((sheet, at) => [`xl/worksheets/sheet${at}.xml`, xlsxSheet(sheet, formats)]);
  const tabs = sheets.map(
    ({ name, hidden }, at) =>
      `<sheet name="${escape(name ?? `Sheet${at + 1}`)}" sheetId="${at + 1}" state="${hidden ? 'hidden' : 'visible'}" r:id="r${at}"/>`,
  );
  const codes = formats.map((code, at) => `<numFmt numFmtId="${164 + at}" formatCode="${escape(code)}"/>`);
  const styles = formats.map((_, at) => `<xf numFmtId="${164 + at}" applyNumberFormat="1"/>`);
  const calculation = calculateOnLoad ? '<calcPr fullCalcOnLoad="1"/>' : '';
  const type = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml';
  return zip(
    {
      '[Content_Types].xml': `<Types xmlns="${SCHEMAS}/package/2006/content-types"><Override PartName="/xl/workbook.xml" ContentType="${type}"/></Types>`,
      '_rels/.rels': relationships([['officeDocument', 'xl/workbook.xml']]),
      'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${RELATION}"><workbookPr date1904="${Number(date1904)}"/><sheets>${tabs.join('')}</sheets>${calculation}</workbook>`,
      'xl/_rels/workbook.xml.rels': relationships([
        ...parts.map(([path]) => ['worksheet', path.slice('xl/'.length)]),
        ['styles', 'styles.xml'],
      ]),
      'xl/styles.xml': `<styleSheet ${MAIN}><numFmts>${codes.join('')}</numFmts><cellXfs>${styles.join('')}</cellXfs></styleSheet>`,
      ...Object.fromEntries(parts),
    },
    { level },
  );
}

/** An OpenDocument spreadsheet of one sheet, whose rows are given as XML. */
export const ods = (rows, parts) =>
  zip({
    mimetype: 'application/vnd.oasis.opendocument.spreadsheet',
    'content.xml': `<office:document-content><office:body><office:spreadsheet><table:table table:name="Sheet1">${rows}</table:table></office:spreadsheet></office:body></office:document-content>`,
    ...parts,
  });
