"""Writes the test's files with XlsxWriter."""
import datetime

import xlsxwriter

for name, from1904 in (("1900.xlsx", False), ("1904.xlsx", True)):
    with xlsxwriter.Workbook(name, {"date_1904": from1904}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Exported by hand", "May 2024"])
        sheet = book.add_worksheet("Readings")
        sheet.write(0, 1, "Shed, north wall")
        sheet.write_row(2, 1, ["at", "day", "clock", "temp", "rh", "on", "twice", "note"])
        looks = [book.add_format({"num_format": code}) for code in ("m/d/yy h:mm", "mmm-yy", "h:mm AM/PM", "#,##0", "0%")]
        for i in range(600):
            at = datetime.datetime(2024, 5, 1, 10, 0, 0, 250000) + datetime.timedelta(minutes=i)
            for column, value in enumerate([at, at.date(), at.time(), 1234.5 + i, 0.645]):
                sheet.write(3 + i, 1 + column, value, looks[column])
            sheet.write(3 + i, 6, i % 2 == 0)
            sheet.write_formula(3 + i, 7, f"=2*E{4 + i}", None, 2469 + 2 * i if i else "#DIV/0!")
        sheet.write(3, 8, "door, open")
        book.add_worksheet("Lab").write_column(0, 0, ["ph", 7.25, 6.5])
