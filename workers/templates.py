"""The layouts of the imported and exported files."""

from celeryflow.files import Template

HOLIDAYS = Template("CSV", body=["day||Date:yyyy-MM-dd|required", "name"])

ORDERS = Template(
    "FUND",
    encoding="gbk",
    head=["marker||[8]", "sender||[9]", "period||[12]", "totalAmount||BigDecimal|[16,2]"],
    body=[
        "id||[16]|required",
        "fund||[6]|required",
        "account||Long|[12]|required",
        "holder||[20]",
        "kind||[3]|required",
        "amount||BigDecimal|[16,2]|required",
        "paid||[1]|required",
    ],
    tail=["marker||[8]"],
    sums=["totalAmount|amount"],
)
PURCHASE, REDEMPTION = "022", "024"

POSITIONS = Template(
    "DE",
    head=["totalCount||Long", "totalBalance||BigDecimal"],
    body=["account||Long|required", "balance||BigDecimal|required"],
    sums=["totalBalance|balance"],
)

INTEREST = Template(
    "DE",
    head=["fund", "day", "totalCount||Long", "totalInterest||BigDecimal"],
    body=["account||Long|required", "balance||BigDecimal", "days||Integer", "interest||BigDecimal|required"],
    sums=["totalInterest|interest"],
)

INDEX = Template(
    "FUND_INDEX",
    head=["marker||[8]", "version||[4]|default:20", "creator||[9]", "receiver||[9]", "date||[8]"],
    body=["name"],
    tail=["marker||[8]"],
)
